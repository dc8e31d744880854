#include "quantize/smoothing.h"

#include <algorithm>
#include <cmath>

#include <random>
#include "base/scalar.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

using Sizes1d = std::vector<double>;

/// Divides by the mean, and raises what is far below it. Such positions are unused or unseen, and
/// trusting their size would magnify what does arrive there.
Sizes1d relative(Sizes1d sizes, double floor) {
  double mean = 0;
  for (const double size : sizes) mean += size / static_cast<double>(sizes.size());
  for (double& size : sizes)
    size = mean > 0 && std::isfinite(mean) ? std::max(size / mean, floor) : 1;
  return sizes;
}

/// The size of the weights at each position, where positions `period` apart count as one.
Sizes1d weight_sizes(std::span<const Layer> layers, int64_t period) {
  Sizes1d sizes(period);
  for (const Layer& layer : layers) {
    for (int64_t k = 0; k < layer.weights.depth; ++k)
      sizes[k % period] += layer.row_sizes.data<float>()[k];
  }
  for (double& size : sizes) size = std::sqrt(size);
  return relative(sizes, 1.0 / 64);
}

/// For x = fn(y, c), where c is one constant row repeated: y. The squares of c add to `squares`.
const Value* strip_row(const Value* x, Fn fn, Sizes1d& squares) {
  for (size_t side = 0; side < 2 && is(x, fn); ++side) {
    const Value* row = x->operand(side);
    const auto* view = row->made_by<View>();
    const auto* constant = view != nullptr ? row->operand(0)->made_by<Constant>() : nullptr;
    if (constant == nullptr || constant->value.element_count() != std::ssize(squares) ||
        !view->varies_along(row->rank() - 1))
      continue;
    for (size_t k = 0; k < squares.size(); ++k)
      squares[k] += std::pow(read_element<double>(constant->value, k), 2);
    return x->operand(1 - side);
  }
  return nullptr;
}

/// After a norm, the gains and shifts tell how large each position is.
std::optional<Sizes1d> sizes_after_norm(const Value* x, int64_t depth) {
  while ((x->made_by<View>() != nullptr || x->made_by<Reshape>() != nullptr) &&
         x->operand(0)->rank() > 0 && x->operand(0)->dim(-1).is(depth))
    x = x->operand(0);
  Sizes1d squares(depth);
  if (const Value* unshifted = strip_row(x, Fn::add, squares)) x = unshifted;
  x = strip_row(x, Fn::mul, squares);
  if (x == nullptr || x->made_by<Normalize>() == nullptr) return std::nullopt;
  // A large gain tends to meet a large input as well, so it counts for more than itself.
  for (double& square : squares) square = std::pow(square, 0.75);
  return squares;
}

std::vector<float> scaled(const Sizes1d& factors, double by) {
  std::vector<float> result(factors.size());
  std::ranges::transform(factors, result.begin(),
                         [&](double factor) { return static_cast<float>(factor * by); });
  return result;
}

}  // namespace

std::vector<float> find_smoothing(std::span<const Layer> layers, const InputRange* range) {
  const int64_t depth = layers[0].weights.depth;
  Sizes1d inputs = sizes_after_norm(layers[0].left(), depth).value_or(Sizes1d(depth, 1));
  for (int64_t k = 0; range != nullptr && k < depth; ++k)
    inputs[k] = std::sqrt(range->squares[k % range->squares.size()]);
  inputs = relative(inputs, 1.0 / 8);
  Sizes1d factors = weight_sizes(layers, depth);
  for (int64_t k = 0; k < depth; ++k) factors[k] = std::sqrt(factors[k] / inputs[k]);
  const double largest = std::ranges::max(factors);
  // With one sign, a rotation would gather what the elements have in common into an outlier.
  std::mt19937 signs;
  for (double& factor : factors) factor *= signs() % 2 == 0 ? 1 : -1;
  return scaled(factors, 1 / (largest * QuantizeRows::kRotated));
}

std::vector<float> find_fixed_factors(const Layer& layer, const InputRange& range, float most) {
  // Later inputs may be larger than any that calibration saw.
  constexpr double kHeadroom = 1.25;
  const int64_t count = std::ssize(range.most);
  Sizes1d reach(count);
  for (int64_t k = 0; k < count; ++k) reach[k] = std::max(range.most[k], -range.least[k]);
  const Sizes1d inputs = relative(reach, 1.0 / 2);
  Sizes1d factors = weight_sizes({&layer, 1}, count);
  double largest = 0;
  for (int64_t k = 0; k < count; ++k) {
    factors[k] = std::sqrt(factors[k] / inputs[k]);
    largest = std::max(largest, factors[k] * reach[k]);
  }
  return scaled(factors, most / (largest * kHeadroom));
}

}  // namespace anyshape
