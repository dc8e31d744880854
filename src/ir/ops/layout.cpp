#include "ir/ops/layout.h"

#include <algorithm>

#include "base/error.h"
#include "base/strided.h"
#include "ir/index_map.h"

namespace anyshape {

bool View::varies_along(int64_t axis) const {
  return std::ranges::any_of(index, [&](const sym::Int& e) {
    return std::ranges::any_of(sym::symbols_of(e),
                               [&](const sym::Int& s) { return index_axis(s) == axis; });
  });
}

std::vector<Type> View::infer(const Operands& operands) const {
  operands.expect_count(1);
  operands.expect(index.size() == operands[0].shape.size(), "needs one index for each axis");
  operands.expect(is_affine(index, std::ssize(shape)), "needs affine indices");
  return {{operands[0].dtype, shape}};
}

std::vector<Tensor> View::evaluate(const Call& call) const {
  const Tensor& x = call.inputs[0];
  Tensor result = call.allocate();
  if (result.element_count() == 0) return {result};
  const Affine address =
      *as_affine(dot(index, dense_strides(to_shape(x.shape()))), std::ssize(shape));
  const std::vector<int64_t> strides = call.values(address.steps);
  const int64_t offset = call.value(address.offset);
  const auto [first, last] = strided_extent(result.shape(), strides);
  ANYSHAPE_ASSERT(offset + first >= 0 && offset + last < x.element_count());
  copy_strided(x.data() + offset * size_of(x.dtype()), strides, result);
  return {result};
}

std::vector<Type> Reshape::infer(const Operands& operands) const {
  operands.expect_count(1);
  // The check that makes the counts equal need not be one that the prover can use.
  operands.expect(!operands.facts().refutes(sym::product(shape) == sym::product(operands[0].shape)),
                  "must keep the number of elements");
  return {{operands[0].dtype, shape}};
}

std::vector<Tensor> Reshape::evaluate(const Call& call) const {
  return {call.inputs[0].reshaped(call.values(shape))};
}

std::vector<Type> Concat::infer(const Operands& operands) const {
  operands.expect_axis(axis);
  const Type& first = operands[0];
  sym::Int total = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Type& part = operands[i];
    operands.expect(part.dtype == first.dtype && part.shape.size() == first.shape.size(),
                    "takes operands of one element type and rank");
    operands.expect_equal(with_dim(part.shape, axis, 0), with_dim(first.shape, axis, 0));
    total = total + part.shape[axis];
  }
  return {{first.dtype, with_dim(first.shape, axis, total)}};
}

std::vector<Tensor> Concat::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  const int64_t rows = count_between(result.shape(), 0, axis);
  std::byte* out = result.data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : call.inputs) {
      const int64_t bytes = part.byte_count() / rows;
      out = std::copy_n(part.data() + row * bytes, bytes, out);
    }
  }
  return {result};
}

}  // namespace anyshape
