#include <algorithm>

#include "base/memory.h"
#include "ir/index_map.h"
#include "passes/constant_matrix.h"
#include "passes/pack_weights.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

Value* as_sum_of_products(Builder& b, Value* left, Value* right) {
  const int64_t rank = left->rank();
  const Shape shape = concatenated(left->shape(), {right->dim(-1)});
  left = b.view(left, shape, index_range(0, rank));
  right =
      b.view(right, shape, concatenated(index_range(0, rank - 2), index_range(rank - 1, rank + 1)));
  return b.squeeze(b.reduce(Fn::add, b.apply(Fn::mul, {left, right}), {rank - 1}), {rank - 1});
}

/// A convolution of 3 by 3 with a stride of 1. With fewer channels the transforms take too long,
/// and with more, reading four times the weights does.
bool suits_winograd(const Value* left, int64_t columns) {
  constexpr int64_t kFewest = 32;
  constexpr int64_t kMostPairs = 1 << 16;
  const Value* windows = left->made_by<Reshape>() != nullptr ? left->operand(0) : left;
  const auto* view = windows->made_by<View>();
  if (view == nullptr || left->rank() != 4 || windows->rank() != 6 || !windows->dim(3).is(3) ||
      !windows->dim(4).is(3))
    return false;
  const int64_t channels = windows->dim(5).constant().value_or(0);
  const auto slides = [](const sym::Int& e) {
    const Shape steps = as_affine(e, 6).value().steps;
    return same(steps[1], steps[3]) && same(steps[2], steps[4]);
  };
  return std::min(channels, columns) >= kFewest && channels * columns <= kMostPairs &&
         channels % Linear::kPanelWidth == 0 && std::ranges::all_of(view->index, slides);
}

Value* with_packed_weights(Builder& b, Value* left, const Value* right, ConstantPool& pool) {
  const std::optional<ConstantMatrix> matrix = ConstantMatrix::behind(right);
  if (!matrix) return nullptr;
  const Tensor panels = pack_panels({&*matrix, 1}, pool);
  std::vector<Value*> operands{left, b.constant(panels)};
  if (suits_winograd(left, matrix->columns))
    operands.push_back(b.constant(transform_for_winograd(panels, pool)));
  return b.add(Linear(matrix->columns), operands);
}

}  // namespace

bool LowerMatMuls::run(Graph& graph) const {
  return rewrite(graph, [&](Builder& b, const Node& node) -> Value* {
    if (node.as<MatMul>() == nullptr) return nullptr;
    if (node.output()->dtype() != DType::f32)
      return as_sum_of_products(b, node.input(0), node.input(1));
    return with_packed_weights(b, node.input(0), node.input(1), pool);
  });
}

}  // namespace anyshape
