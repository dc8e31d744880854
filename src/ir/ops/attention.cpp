#include "ir/ops/attention.h"

#include <algorithm>

#include "base/error.h"
#include "base/strided.h"
#include "ir/graph.h"
#include "ir/ops/matmul.h"
#include "ir/ops/region.h"

namespace anyshape {

std::vector<Type> KeyRange::infer(const Operands& operands) const {
  operands.expect_count(2);
  const Shape& shape = operands[0].shape;
  operands.expect(shape.size() >= 2 && operands[1].dtype == DType::i64,
                  "takes scores and int64 ranges");
  operands.expect_equal(operands[1].shape, with_dim(shape, std::ssize(shape) - 1, 2));
  return {operands[0]};
}

std::vector<Tensor> KeyRange::evaluate(const Call& call) const { return {call.inputs[0]}; }

void Span::check(int64_t length, int64_t rows) const {
  if (begin < 0 || end < begin || end > length || row < 0 || row > rows - (end - begin))
    fail("Positions {} to {} of {} do not fit from row {} of {}.", begin, end, length, row, rows);
}

void Repack::expect_operands(const Operands& operands) const {
  operands.expect_count(2);
  operands.expect_axis(axis);
  const Type& spans = operands[1];
  operands.expect(
      axis > 0 && spans.dtype == DType::i64 && spans.shape.size() == 2 && spans.shape[1].is(3),
      "takes a batch and its spans");
}

Tensor Repack::copy_spans(const Call& call, bool packs) const {
  Tensor result = call.allocate();
  std::fill_n(result.data(), result.byte_count(), std::byte{0});
  const Tensor& padded = packs ? call.inputs[0] : result;
  const Tensor& packed = packs ? result : call.inputs[0];
  const std::vector<int64_t>& shape = padded.shape();
  const int64_t heads = count_between(shape, 1, axis);
  const int64_t bytes = count_between(shape, axis + 1, std::ssize(shape)) * size_of(padded.dtype());
  for (int64_t example = 0; example < shape[0]; ++example) {
    const Span& span = call.inputs[1].data<Span>()[example];
    span.check(shape[axis], packed.shape()[axis]);
    for (int64_t head = 0; head < heads; ++head) {
      std::byte* wide =
          padded.data() + ((example * heads + head) * shape[axis] + span.begin) * bytes;
      std::byte* tight = packed.data() + (head * packed.shape()[axis] + span.row) * bytes;
      std::copy_n(packs ? wide : tight, (span.end - span.begin) * bytes, packs ? tight : wide);
    }
  }
  return result;
}

std::vector<Type> Unpack::infer(const Operands& operands) const {
  expect_operands(operands);
  const Type& x = operands[0];
  operands.expect_equal({x.shape[0]}, {1});
  return {{x.dtype, with_dim(with_dim(x.shape, 0, operands[1].shape[0]), axis, length)}};
}

std::vector<Tensor> Unpack::evaluate(const Call& call) const { return {copy_spans(call, false)}; }

std::vector<Type> Pack::infer(const Operands& operands) const {
  expect_operands(operands);
  const Type& x = operands[0];
  operands.expect_equal({x.shape[0]}, {operands[1].shape[0]});
  return {{x.dtype, with_dim(with_dim(x.shape, 0, 1), axis, length)}};
}

std::vector<Tensor> Pack::evaluate(const Call& call) const { return {copy_spans(call, true)}; }

std::optional<AttentionParts> AttentionParts::of(const Graph& body) {
  const std::vector<const Node*> matmuls = find_matmuls(body);
  const Value* result = body.outputs()[0];
  if (result->made_by<Pack>() != nullptr) result = result->operand(0);
  const auto is_plain = [](const Node* node) {
    return node->as<MatMul>() != nullptr && node->output()->dtype() == DType::f32;
  };
  if (matmuls.size() != 2 || result->node() != matmuls[1] ||
      !std::ranges::all_of(matmuls, is_plain))
    return std::nullopt;

  AttentionParts parts{matmuls[0], matmuls[1], matmuls[0]->output()};
  for (const auto& node : body.nodes()) {
    if (node->as<KeyRange>() != nullptr && node->input(0) == matmuls[0]->output())
      std::tie(parts.scores, parts.ranges) = std::pair(node->output(), node->input(1));
    if (node->as<Unpack>() != nullptr) parts.spans = node->input(1);
  }
  return parts;
}

std::optional<AttentionParts> AttentionParts::of(const Node& node) {
  const auto* region = node.as<Region>();
  return region != nullptr ? of(*region->body) : std::nullopt;
}

const Value* AttentionParts::queries() const { return first->input(0); }
const Value* AttentionParts::keys() const { return first->input(1); }
const Value* AttentionParts::values() const { return second->input(1); }
const Value* AttentionParts::weights() const { return second->input(0); }

}  // namespace anyshape
