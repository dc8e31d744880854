#include "ir/ops/gather.h"

#include <algorithm>

#include "base/error.h"
#include "base/strided.h"
#include "base/text.h"
#include "ir/graph.h"

namespace anyshape {

void Gather::refuse(int64_t index, int64_t dim, const std::string& origin) const {
  const std::string_view op = origin.empty() ? name() : origin;
  const std::string limits = fmt::format("must be in [{}, {}]", -dim, dim - 1);
  if (source.empty()) {
    fail("{} got the index {} for an axis of size {}, so it {}.", op, index, dim, limits);
  }
  fail(
      "Input {} holds the value {}, but its values {}.\n  {} looks them up in a table of {} "
      "entries.\n  If they are token ids, use the tokenizer that belongs to this model.",
      quote(source), index, limits, op, dim);
}

std::vector<Type> Gather::infer(const Operands& operands) const {
  const Type& table = operands[0];
  const Shape& shape = operands[1].shape;
  const size_t indexed = operands.size() - 1;
  operands.expect(table.shape.size() == indexed + shape.size(),
                  "needs an axis for each index and each axis of the result");
  for (size_t i = 1; i < operands.size(); ++i) {
    operands.expect(operands[i].dtype == DType::i64, "takes int64 indices");
    operands.expect_equal(operands[i].shape, shape);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const sym::Int& dim = table.shape[indexed + axis];
    if (!dim.is(1)) operands.expect_equal({dim}, {shape[axis]});
  }
  return {{table.dtype, shape}};
}

std::vector<Tensor> Gather::evaluate(const Call& call) const {
  const Tensor& table = call.inputs[0];
  const size_t indexed = call.inputs.size() - 1;
  std::vector<int64_t> strides = dense_strides(table.shape());
  for (size_t axis = 0; axis < strides.size(); ++axis)
    strides[axis] *= table.shape()[axis] == 1 ? 0 : 1;

  Tensor result = call.allocate();
  const int64_t size = size_of(table.dtype());
  for (int64_t flat = 0; flat < result.element_count(); ++flat) {
    int64_t offset = strided_offset(result.shape(), std::span(strides).subspan(indexed), flat);
    for (size_t axis = 0; axis < indexed; ++axis) {
      const int64_t index = call.inputs[axis + 1].data<int64_t>()[flat];
      offset += wrap(index, table.shape()[axis], call.node.origin()) * strides[axis];
    }
    std::copy_n(table.data() + offset * size, size, result.data() + flat * size);
  }
  return {result};
}

}  // namespace anyshape
