#include <algorithm>

#include "base/memory.h"
#include "ir/index_map.h"
#include "passes/constant_matrix.h"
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
  const std::optional<ConstantMatrix> matrix = ConstantMatrix::behind(right);
  if (!matrix) return nullptr;
  const Tensor panels = pool.derive(matrix->source, matrix->recipe("panels"), [&] {
    return Linear::packed(matrix->address(0, 0), matrix->depth, matrix->columns, matrix->row_stride,
                          matrix->column_stride);
  });
  return b.add(Linear(matrix->columns), {left, b.constant(panels)});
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
