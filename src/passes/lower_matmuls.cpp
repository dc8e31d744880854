#include <algorithm>

#include "base/memory.h"
#include "ir/index_map.h"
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

Value* with_packed_weights(Builder& b, Value* left, const Value* right, ConstantPool& pool) {
  const auto* view = right->made_by<View>();
  const Value* source = view != nullptr ? right->operand(0) : right;
  const auto* constant = source->made_by<Constant>();
  if (constant == nullptr) return nullptr;

  const int64_t rank = right->rank();
  const Affine address = *as_affine(
      dot(view != nullptr ? view->index : index_range(0, rank), dense_strides(source->shape())),
      rank);
  for (int64_t axis = 0; axis < rank - 2; ++axis) {
    if (!address.steps[axis].is(0) && !right->dim(axis).is(1)) return nullptr;
  }
  const auto recipe = fixed_dims({right->dim(-2), right->dim(-1), address.steps[rank - 2],
                                  address.steps[rank - 1], address.offset});
  if (!recipe) return nullptr;
  const int64_t depth = (*recipe)[0];
  const int64_t columns = (*recipe)[1];
  const Tensor panels = pool.derive(constant->value, *recipe, [&] {
    Tensor packed(DType::f32, {ceil_div(columns, Linear::kPanelWidth), depth, Linear::kPanelWidth});
    const std::byte* first = constant->value.data() + (*recipe)[4] * size_of(DType::f32);
    Linear::pack(packed.data<float>(), first, depth, columns, (*recipe)[2], (*recipe)[3]);
    return packed;
  });
  return b.add(Linear(columns), {left, b.constant(panels)});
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
