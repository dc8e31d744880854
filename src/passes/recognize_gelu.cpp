#include <array>
#include <cmath>
#include <numbers>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

constexpr int kMaxDepth = 6;

/// Coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> as_cubic(const Value* y, const Value* x, int depth = 0) {
  if (y == x) return Cubic{0, 1};
  if (const auto constant = uniform_value(y)) return Cubic{*constant};
  if (depth == kMaxDepth || !(is(y, Fn::add) || is(y, Fn::mul) || split_scale(y)))
    return std::nullopt;
  const std::optional<Cubic> a = as_cubic(y->operand(0), x, depth + 1);
  std::optional<Cubic> b = as_cubic(y->operand(1), x, depth + 1);
  if (!a || !b) return std::nullopt;
  if (is(y, Fn::div)) b = Cubic{1 / (*b)[0]};
  Cubic result{};
  for (size_t i = 0; i < result.size(); ++i) {
    if (is(y, Fn::add)) {
      result[i] = (*a)[i] + (*b)[i];
      continue;
    }
    for (size_t j = 0; j < result.size(); ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += term;
    }
  }
  return result;
}

/// Whether the constants differ by no more than their rounding to this type.
bool matches(const std::optional<Cubic>& found, const Cubic& wanted, DType dtype) {
  const double tolerance = std::ldexp(4.0, -info(dtype).digits);
  for (size_t i = 0; found && i < wanted.size(); ++i) {
    if (!(std::fabs((*found)[i] - wanted[i]) <= tolerance * wanted[i])) return false;
  }
  return found.has_value();
}

/// The erf or tanh in 1 + erf(...) or 1 + tanh(...).
const Value* curve_of(const Value* gate) {
  const auto sum = split_constant(gate, Fn::add);
  return sum && sum->second == 1 && (is(sum->first, Fn::erf) || is(sum->first, Fn::tanh))
             ? sum->first
             : nullptr;
}

/// Takes constant factors off `y` and into `scale`, stopping early if `done` accepts it.
template <class Done>
Value* strip_scales(Value* y, double& scale, Done done) {
  for (int depth = 0; depth < kMaxDepth && !done(y) && split_scale(y); ++depth) {
    scale *= split_scale(y)->second;
    y = split_scale(y)->first;
  }
  return y;
}

Value* match_gelu(Builder& b, const Node& node) {
  if (!is_float(node.output()->dtype())) return nullptr;
  double outer_scale = 1;
  const auto never = [](const Value*) { return false; };
  const Value* product = strip_scales(node.output(), outer_scale, never);
  for (size_t side = 0; side < 2 && is(product, Fn::mul); ++side) {
    double scale = outer_scale;
    const Value* curve = curve_of(strip_scales(product->operand(side), scale, never));
    if (curve == nullptr) continue;
    const double slope = std::sqrt(2 / std::numbers::pi);
    const bool is_exact = is(curve, Fn::erf);
    const Cubic wanted =
        is_exact ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, slope, 0, slope * 0.044715};
    const auto is_x = [&](const Value* x) {
      return scale == 0.5 && matches(as_cubic(curve->operand(0), x), wanted, x->dtype());
    };
    Value* x = strip_scales(product->operand(1 - side), scale, is_x);
    if (is_x(x)) return b.apply(is_exact ? Fn::gelu : Fn::gelu_tanh, {x});
  }
  return nullptr;
}

}  // namespace

bool RecognizeGelu::run(Graph& graph) const { return rewrite(graph, match_gelu); }

}  // namespace anyshape
