#include "frontend/onnx/ops/n_bits.h"

#include <bit>

#include <cstring>
#include <utility>
#include "base/memory.h"
#include "ir/evaluate.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

/// The parameters of the weights, as [columns, blocks, 1].
struct Blocks {
  int64_t bits;
  Int size;
  Term scales;
  Term zeros;
};

Blocks read_blocks(Builder& b, const OnnxNode& node, const Int& columns, const Int& depth) {
  const int64_t bits = node.int_attribute("bits", 4);
  const Int size = node.int_attribute("block_size");
  if ((bits != 2 && bits != 4 && bits != 8) || size->value < 1)
    fail("It is supported for 2, 4 and 8 bits, in blocks of at least 1.");
  const Shape shape{columns, ceil_div(depth, size), 1};
  const DType dtype = node.term(0)->dtype();
  Value* zeros = node.optional_input(3);
  if (zeros == nullptr) {
    zeros = b.filled(shape, 1 << (bits - 1), dtype);
  } else if (zeros->dtype() == DType::u8) {
    zeros =
        unpack_bits(b, b.reshape(zeros, {columns, ceil_div(shape[1], 8 / bits)}), shape[1], bits)
            .value();
  }
  return {bits, size, Term(b, b.reshape(node.input(2), shape)).to(dtype),
          Term(b, b.reshape(zeros, shape)).to(dtype)};
}

/// As [columns, depth].
Value* dequantize(Builder& b, const OnnxNode& node, const Blocks& blocks, const Int& depth) {
  const Shape shape = with_dim(blocks.scales->shape(), 2, blocks.size);
  const Int padded = shape[1] * shape[2];
  const auto by_column = [&](const Term& x) {
    return b.slice(b.reshape(x.value(), {shape[0], padded}), 1, 0, depth);
  };
  Value* bytes = b.reshape(node.input(1), {shape[0], ceil_div(padded, 8 / blocks.bits)});
  const Term codes = Term(b, b.reshape(unpack_bits(b, bytes, padded, blocks.bits).value(), shape))
                         .to(blocks.scales->dtype());
  Value* groups = node.optional_input(4);
  if (groups == nullptr) return by_column((codes - blocks.zeros) * blocks.scales);

  // GPTQ may reorder the depth, and then names the block that each position takes its scale from.
  if (groups->rank() != 1) fail("Its g_idx must be a vector.");
  b.require(groups->dim(0) >= depth, "has a g_idx of {} for a depth of {}",
            {groups->dim(0), depth});
  const auto by_group = [&](const Term& x) {
    return Term(b, b.take(b.squeeze(x.value(), {2}), b.slice(groups, 0, 0, depth), 1, false));
  };
  return ((Term(b, by_column(codes)) - by_group(blocks.zeros)) * by_group(blocks.scales)).value();
}

/// The first `length` words of each row, in panels of 16 rows.
Tensor interleave(const Tensor& rows, int64_t length) {
  constexpr int64_t kWidth = Linear::kPanelWidth;
  constexpr int64_t kWord = 4;
  const int64_t count = rows.shape()[0];
  Tensor panels(rows.dtype(),
                {ceil_div(count, kWidth), length * kWidth * kWord / size_of(rows.dtype())});
  std::fill_n(panels.data(), panels.byte_count(), std::byte{0});
  for (int64_t row = 0; row < count; ++row) {
    const std::byte* from = rows.data() + row * (rows.byte_count() / count);
    std::byte* to = panels.data() + (row / kWidth * length * kWidth + row % kWidth) * kWord;
    for (int64_t i = 0; i < length; ++i)
      std::memcpy(to + i * kWidth * kWord, from + i * kWord, kWord);
  }
  return panels;
}

/// The product with the left side rounded to int8 in the same blocks.
Value* multiply_integers(Builder& b, Value* x, const Tensor& codes, Value* parameters,
                         int64_t size) {
  const Tensor panels = interleave(codes, codes.shape()[1] / 4);
  for (uint32_t& word : std::span(panels.data<uint32_t>(), panels.byte_count() / 4)) {
    const uint32_t in_order = std::exchange(word, 0);
    for (int i = 0; i < 8; ++i) word |= (in_order >> (4 * i) & 15) << (i % 4 * 8 + i / 4 * 4);
  }
  const int64_t last = x->rank() - 1;
  const Tensor ones(DType::f32, {x->dim(last).constant().value()});
  std::fill_n(ones.data<float>(), ones.element_count(), 1.0F);
  Value* rows = b.add(QuantizeRows(RowCoding::blocks, 0, size), {x, b.constant(ones)});
  return b.add(NarrowLinear(Packing::integer_blocks, codes.shape()[0], size),
               {b.slice(rows, last, 0, rows->dim(last) - 1), b.constant(panels), parameters});
}

/// The product by weights that stay 4 bits wide. Null if they are of a kind that has no kernel.
Value* multiply_packed(Builder& b, const OnnxNode& node, const Blocks& blocks, int64_t depth) {
  const int64_t size = blocks.size.constant().value();
  const int64_t together = info(Packing::blocks).group_depth;
  Value* x = node.term(0).value();
  if (blocks.bits != 4 || size < together || !std::has_single_bit<uint64_t>(size) ||
      node.optional_input(4) != nullptr || x->dtype() != DType::f32 || x->rank() == 0 ||
      node.input(1)->dtype() != DType::u8)
    return nullptr;
  const Shape& shape = blocks.scales->shape();
  const auto codes = evaluate_constant(b.reshape(node.input(1), {shape[0], shape[1] * (size / 2)}));
  const auto parameters = evaluate_constant(
      b.concat({blocks.scales.value(), (-blocks.zeros * blocks.scales).value()}, 2));
  if (!codes || !parameters || depth < 0) return nullptr;
  b.require(x->dim(-1) == depth, "cannot multiply rows of length {} by columns of length {}",
            {x->dim(-1), depth});
  const Shape rows = axes(x->shape(), 0, x->rank() - 1);
  x = b.reinterpret(x, concatenated(rows.empty() ? Shape{1} : rows, {depth}));
  Value* packed = b.constant(interleave(*parameters, 2 * ceil_div(depth, size)));
  // This level is the model's leave to round the left side to int8.
  const bool is_integer =
      node.int_attribute("accuracy_level", 0) == 4 && size >= 16 && size <= 256 && depth > 0;
  Value* y = is_integer
                 ? multiply_integers(b, x, *codes, packed, size)
                 : b.add(NarrowLinear(Packing::blocks, codes->shape()[0], size),
                         {x, b.constant(interleave(*codes, ceil_div(depth, together))), packed});
  return b.reinterpret(y, concatenated(rows, {shape[0]}));
}

}  // namespace

Term unpack_bits(Builder& b, Value* bytes, const Int& count, int64_t bits) {
  const int64_t last = bytes->rank() - 1;
  const Term shifts = (Term(b, b.iota(8 / bits)) * static_cast<double>(bits)).to(DType::u8);
  const Term values = Term(b, b.unsqueeze(bytes, {last + 1}))(Fn::shift_right, shifts)(
      Fn::bit_and, (1 << bits) - 1);
  return {b, b.slice(b.reshape(values.value(),
                               with_dim(bytes->shape(), last, bytes->dim(last) * (8 / bits))),
                     last, 0, count)};
}

Outputs convert_matmul_n_bits(Builder& b, const OnnxNode& node) {
  node.ignore({"accuracy_level"});
  const int64_t depth = node.int_attribute("K");
  const Blocks blocks = read_blocks(b, node, node.int_attribute("N"), depth);
  Value* product = multiply_packed(b, node, blocks, depth);
  if (product == nullptr)
    product =
        b.matmul(node.term(0).value(), b.transpose(dequantize(b, node, blocks, depth), {1, 0}));
  const Term y(b, product);
  return (node.optional_input(5) != nullptr ? y + node.term(5) : y).to(node.input(0)->dtype());
}

}  // namespace anyshape::onnx
