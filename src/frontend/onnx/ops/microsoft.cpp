// The operators that ONNX Runtime's tools put into transformer files.
#include "frontend/onnx/registry.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

template <Fn kFn>
Outputs convert_gelu(Builder& /*b*/, const OnnxNode& node) {
  return (node.optional_input(1) != nullptr ? node.term(0) + node.term(1) : node.term(0))(kFn).to(
      node.input(0)->dtype());
}

Outputs convert_quick_gelu(Builder& /*b*/, const OnnxNode& node) {
  return (node.term(0) * (node.term(0) * node.float_attribute("alpha", 1.702F))(Fn::sigmoid))
      .to(node.input(0)->dtype());
}

template <bool kCentered>
Outputs convert_skip_norm(Builder& b, const OnnxNode& node) {
  const size_t bias = kCentered ? 4 : 3;
  const DType dtype = node.input(0)->dtype();
  const Term sum =
      (node.optional_input(bias) != nullptr ? node.term(0) + node.term(bias) : node.term(0)) +
      node.term(1);
  Term y =
      Term(b, b.add(Normalize(node.float_attribute("epsilon", 1e-12F), kCentered), {sum.value()})) *
      node.term(2);
  if (kCentered && node.optional_input(3) != nullptr) y = y + node.term(3);
  return std::vector<Value*>{y.to(dtype).value(), nullptr, nullptr, sum.to(dtype).value()};
}

/// The first `count` values of each row of bytes, lowest bits first.
Term unpack_bits(Builder& b, Value* bytes, const Int& rows, const Int& count, int64_t bits) {
  const int64_t per_byte = 8 / bits;
  const Int row_bytes = ceil_div(count, per_byte);
  const Term shifts = (Term(b, b.iota(per_byte)) * static_cast<double>(bits)).to(DType::u8);
  const Term values = Term(b, b.reshape(bytes, {rows, row_bytes, 1}))(Fn::shift_right, shifts)(
      Fn::bit_and, (1 << bits) - 1);
  return {b, b.slice(b.reshape(values.value(), {rows, row_bytes * per_byte}), 1, 0, count)};
}

/// The weights of MatMulNBits as [columns, depth].
Value* dequantize_blocks(Builder& b, const OnnxNode& node, const Int& columns, const Int& depth) {
  const int64_t bits = node.int_attribute("bits", 4);
  const Int block = node.int_attribute("block_size");
  if ((bits != 2 && bits != 4 && bits != 8) || block->value < 1)
    fail("It is supported for 2, 4 and 8 bits, in blocks of at least 1.");
  const Int blocks = ceil_div(depth, block);
  const DType dtype = node.term(0)->dtype();
  const auto by_block = [&](Value* x, const Int& each) {
    return Term(b, b.reshape(x, {columns, blocks, each})).to(dtype);
  };
  const auto by_column = [&](const Term& x) {
    return b.slice(b.reshape(x.value(), {columns, blocks * block}), 1, 0, depth);
  };
  const Term codes =
      by_block(unpack_bits(b, node.input(1), columns, blocks * block, bits).value(), block);
  const Term scales = by_block(node.input(2), 1);
  Value* given = node.optional_input(3);
  if (given != nullptr && given->dtype() == DType::u8)
    given = unpack_bits(b, given, columns, blocks, bits).value();
  const Term zeros = given != nullptr ? by_block(given, 1)
                                      : Term(b, b.filled(scales->shape(), 1 << (bits - 1), dtype));
  Value* groups = node.optional_input(4);
  if (groups == nullptr) return by_column((codes - zeros) * scales);

  // GPTQ may reorder the depth, and then names the block that each position takes its scale from.
  if (groups->rank() != 1) fail("Its g_idx must be a vector.");
  b.require(groups->dim(0) >= depth, "has a g_idx of {} for a depth of {}",
            {groups->dim(0), depth});
  const auto by_group = [&](const Term& x) {
    return Term(b, b.take(b.squeeze(x.value(), {2}), b.slice(groups, 0, 0, depth), 1, false));
  };
  return ((Term(b, by_column(codes)) - by_group(zeros)) * by_group(scales)).value();
}

Outputs convert_matmul_n_bits(Builder& b, const OnnxNode& node) {
  node.ignore({"accuracy_level"});
  Value* weights = dequantize_blocks(b, node, node.int_attribute("N"), node.int_attribute("K"));
  const Term y(b, b.matmul(node.term(0).value(), b.transpose(weights, {1, 0})));
  return (node.optional_input(5) != nullptr ? y + node.term(5) : y).to(node.input(0)->dtype());
}

}  // namespace

Converters microsoft_converters() {
  return {
      {"com.microsoft.BiasGelu", convert_gelu<Fn::gelu>},
      {"com.microsoft.FastGelu", convert_gelu<Fn::gelu_tanh>},
      {"com.microsoft.Gelu", convert_gelu<Fn::gelu>},
      {"com.microsoft.MatMulNBits", convert_matmul_n_bits},
      {"com.microsoft.QuickGelu", convert_quick_gelu},
      {"com.microsoft.SkipLayerNormalization", convert_skip_norm<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", convert_skip_norm<false>},
  };
}

}  // namespace anyshape::onnx
