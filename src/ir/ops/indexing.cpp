#include "ir/ops/indexing.h"

#include <algorithm>

#include <array>
#include "base/error.h"
#include "base/strided.h"
#include "base/text.h"
#include "ir/graph.h"
#include "ir/index_map.h"

namespace anyshape {

void Indexing::refuse(int64_t index, int64_t dim, const std::string& origin) const {
  const std::string_view op = origin.empty() ? name() : origin;
  const std::string limits = fmt::format("must be in [{}, {}]", wraps ? -dim : 0, dim - 1);
  if (source.empty()) {
    fail("{} got the index {} for an axis of size {}, so it {}.", op, index, dim, limits);
  }
  fail(
      "Input {} holds the value {}, but its values {}.\n  {} looks them up in a table of {} "
      "entries.\n  If they are token ids, use the tokenizer that belongs to this model.",
      quote(source), index, limits, op, dim);
}

void Indexing::expect_indices(const Operands& operands, size_t first, const Shape& shape) {
  for (size_t i = first; i < operands.size(); ++i) {
    operands.expect(operands[i].dtype == DType::i64, "takes int64 indices");
    operands.expect_equal(operands[i].shape, shape);
  }
}

std::vector<Type> Gather::infer(const Operands& operands) const {
  const Type& table = operands[0];
  const Shape& shape = operands[1].shape;
  const size_t indexed = operands.size() - 1;
  operands.expect(table.shape.size() == indexed + shape.size(),
                  "needs an axis for each index and each axis of the result");
  expect_indices(operands, 1, shape);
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

std::vector<Type> Scatter::infer(const Operands& operands) const {
  operands.expect_count(2 + axes.size());
  const Type& updates = operands[1];
  operands.expect(updates.dtype == operands[0].dtype, "takes updates of its table's type");
  operands.expect(
      index.size() == operands[0].shape.size() && is_affine(index, std::ssize(updates.shape)),
      "needs an affine index for each axis");
  operands.expect(fn == kReplace || (info(fn).arity == 2 && !info(fn).gives_bool &&
                                     info(fn).loop(updates.dtype) != nullptr),
                  "cannot combine with that function");
  for (const sym::Int& indexed : axes) operands.expect_axis(indexed.constant().value_or(-1));
  expect_indices(operands, 2, updates.shape);
  return {operands[0]};
}

std::vector<Tensor> Scatter::evaluate(const Call& call) const {
  Tensor result = call.inputs[0].clone();
  const Tensor& updates = call.inputs[1];
  if (updates.element_count() == 0) return {result};
  const std::vector<int64_t> strides = dense_strides(result.shape());
  const Affine address = *as_affine(dot(index, to_shape(strides)), std::ssize(updates.shape()));
  const std::vector<int64_t> steps = call.values(address.steps);
  const int64_t start = call.value(address.offset);
  const int64_t size = size_of(result.dtype());
  for (int64_t flat = 0; flat < updates.element_count(); ++flat) {
    int64_t offset = start + strided_offset(updates.shape(), steps, flat);
    for (size_t k = 0; k < axes.size(); ++k) {
      offset += wrap(call.inputs[k + 2].data<int64_t>()[flat], result.shape()[axis(k)],
                     call.node.origin()) *
                strides[axis(k)];
    }
    ANYSHAPE_ASSERT(offset >= 0 && offset < result.element_count());
    const std::array<const std::byte*, 2> pair{result.data() + offset * size,
                                               updates.data() + flat * size};
    if (fn == kReplace) {
      std::copy_n(pair[1], size, result.data() + offset * size);
    } else {
      info(fn).loop(result.dtype())(result.data() + offset * size, pair.data(), 1);
    }
  }
  return {result};
}

}  // namespace anyshape
