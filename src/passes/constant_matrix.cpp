#include "passes/constant_matrix.h"

#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {

std::optional<ConstantMatrix> ConstantMatrix::behind(const Value* right) {
  const auto* view = right->made_by<View>();
  const Value* source = view != nullptr ? right->operand(0) : right;
  const auto* constant = source->made_by<Constant>();
  if (constant == nullptr || right->dtype() != DType::f32) return std::nullopt;
  const int64_t rank = right->rank();
  const Affine address = *as_affine(
      dot(view != nullptr ? view->index : index_range(0, rank), dense_strides(source->shape())),
      rank);
  for (int64_t axis = 0; axis < rank - 2; ++axis) {
    if (!address.steps[axis].is(0) && !right->dim(axis).is(1)) return std::nullopt;
  }
  const auto fixed = fixed_dims({right->dim(-2), right->dim(-1), address.steps[rank - 2],
                                 address.steps[rank - 1], address.offset});
  if (!fixed) return std::nullopt;
  const std::vector<int64_t>& sizes = *fixed;
  return ConstantMatrix{constant->value, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]};
}

std::vector<int64_t> ConstantMatrix::recipe(std::string_view use) const {
  std::vector<int64_t> numbers{depth, columns, row_stride, column_stride, offset};
  numbers.insert(numbers.end(), use.begin(), use.end());
  return numbers;
}

}  // namespace anyshape
