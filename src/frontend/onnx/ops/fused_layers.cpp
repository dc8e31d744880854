// The com.microsoft operators that stand for a few standard ones around attention.
#include "frontend/onnx/ops/expect.h"
#include "frontend/onnx/ops/fused.h"
#include "frontend/onnx/ops/n_bits.h"
#include "ir/ops/rows.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

/// How many tokens of each example the mask keeps, or zeros if there is no mask.
Value* count_tokens(Builder& b, Value* mask, const Shape& tokens) {
  if (mask == nullptr) return b.filled({tokens[0]}, 0, DType::i32);
  const Term is_kept = Term(b, expect_shape(b, mask, tokens, "mask"))(Fn::equal, 1);
  return b.squeeze(b.reduce(Fn::add, is_kept.to(DType::i32).value(), {1}), {1});
}

Outputs convert_embedding(Builder& b, const OnnxNode& node) {
  node.ignore({"mask_index_type"});
  const Shape tokens = expect_rank(node.input(0), 2, "input_ids")->shape();
  const Int width = expect_rank(node.input(2), 2, "word embeddings")->dim(1);
  const auto look_up = [&](size_t input, Value* ids) {
    Value* table = expect_rank(node.input(input), 2, "embeddings");
    table = expect_shape(b, table, {table->dim(0), width}, "embeddings");
    return Term(b, b.widen(b.take(table, b.broadcast_to(ids, tokens), 0, false)));
  };
  Value* positions = node.optional_input(8) != nullptr ? node.input(8) : b.iota(tokens[1]);
  Term sum = look_up(2, node.input(0)) + look_up(3, positions);
  if (node.optional_input(1) != nullptr) sum = sum + look_up(4, node.input(1));
  const Term normal(b,
                    b.add(Normalize(node.float_attribute("epsilon", 1e-12F), true), {sum.value()}));
  const Term y = normal * Term(b, expect_shape(b, node.term(5).value(), {width}, "gamma")) +
                 Term(b, expect_shape(b, node.term(6).value(), {width}, "beta"));
  const DType dtype = node.input(2)->dtype();
  return std::vector{y.to(dtype).value(), count_tokens(b, node.optional_input(7), tokens),
                     sum.to(dtype).value()};
}

Outputs convert_fused_matmul(Builder& b, const OnnxNode& node) {
  const auto operand = [&](size_t input, std::string_view batch, std::string_view matrix) {
    Value* x = node.term(input).value();
    const int64_t rank = x->rank();
    if (node.int_attribute(batch, 0) != 0) {
      if (rank < 3) fail("It needs a batch for {}.", batch);
      x = b.move_axis(x, 0, rank - 2);
    }
    return node.int_attribute(matrix, 0) != 0 && rank > 1 ? b.move_axis(x, rank - 1, rank - 2) : x;
  };
  const Term y(b,
               b.matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")));
  return (y * node.float_attribute("alpha", 1)).to(node.input(0)->dtype());
}

/// The values in each byte of the last axis, lowest bits first.
Value* spread_bits(Builder& b, Value* bytes, int64_t bits) {
  return unpack_bits(b, bytes, bytes->dim(-1) * (8 / bits), bits).value();
}

/// Only the rows that are looked up get decoded, so the table stays small. One of uint8 packs its
/// values along the last axis, and one of another type holds a value in each element.
Outputs convert_gather_quantized(Builder& b, const OnnxNode& node) {
  Value* table = node.input(0);
  const int64_t gathered = to_axis(node.int_attribute("gather_axis", 0), table->rank());
  const int64_t blocked = to_axis(node.int_attribute("quantize_axis", 1), table->rank());
  const int64_t bits = node.int_attribute("bits", 4);
  const int64_t block = node.int_attribute("block_size", 128);
  const bool is_packed = table->dtype() == DType::u8;
  if (!is_integer(table->dtype()) || (bits != 4 && bits != 8) || block < 1 || gathered == blocked)
    fail("It is supported for 4 or 8 bits, in blocks along another axis than it gathers from.");
  if (is_packed && blocked != table->rank() - 1) fail("It needs its blocks along the last axis.");
  const int64_t per_element = is_packed ? 8 / bits : 1;
  const Int width = table->dim(blocked) * per_element;
  const Int blocks = ceil_div(width, Int(block));
  const DType dtype = node.term(2)->dtype();
  const auto rows = [&](size_t input, const Int& length, std::string_view what) {
    const Shape shape = with_dim(table->shape(), blocked, length);
    Value* x = b.take(expect_shape(b, node.input(input), shape, what), node.input(1), gathered);
    return Term(b, is_packed && input != 2 ? spread_bits(b, x, bits) : x).to(dtype);
  };
  const int64_t axis = blocked < gathered ? blocked : blocked + node.input(1)->rank() - 1;
  const auto per_value = [&](const Term& x) {
    return Term(b, b.slice(b.repeat_each(x.value(), axis, block), axis, 0, width));
  };
  const Term codes = rows(0, table->dim(blocked), "table");
  const Term zeros = node.optional_input(3) != nullptr
                         ? per_value(rows(3, ceil_div(blocks, per_element), "zero points"))
                         : codes.number(is_packed ? 1 << (bits - 1) : 0);
  return ((codes - zeros) * per_value(rows(2, blocks, "scales"))).to(node.input(2)->dtype());
}

Outputs convert_group_norm(Builder& b, const OnnxNode& node) {
  const bool is_channels_last = node.int_attribute("channels_last", 1) != 0;
  Value* x = expect_rank(node.term(0).value(), 4, "an input");
  if (is_channels_last) x = b.move_axis(x, 3, 1);
  const auto per_channel = [&](size_t input, std::string_view what) {
    return Term(b, b.unsqueeze(expect_shape(b, node.input(input), {x->dim(1)}, what), {1, 2}))
        .to(x->dtype());
  };
  const Term normal(b, b.normalize_groups(x, node.int_attribute("groups"),
                                          node.float_attribute("epsilon", 1e-5F)));
  Term y = normal * per_channel(1, "gamma") + per_channel(2, "beta");
  const int64_t activation = node.int_attribute("activation");
  if (activation != 0 && activation != 1) fail("Its activation must be 0 or 1.");
  if (activation == 1) y = y * y(Fn::sigmoid);
  Value* result = y.to(node.input(0)->dtype()).value();
  return is_channels_last ? b.move_axis(result, 1, 3) : result;
}

Term biased(Builder& b, const OnnxNode& node) {
  const Int width = expect_rank(node.input(0), 3, "an input")->dim(2);
  return node.term(0) + Term(b, expect_shape(b, node.term(1).value(), {width}, "bias"));
}

Outputs convert_bias_add(Builder& b, const OnnxNode& node) {
  const Term skip(b, expect_shape(b, node.term(2).value(), node.input(0)->shape(), "residual"));
  return (biased(b, node) + skip).to(node.input(0)->dtype());
}

Outputs convert_bias_split_gelu(Builder& b, const OnnxNode& node) {
  const Term x = biased(b, node);
  const std::vector<Value*> halves = b.split(x.value(), 2, Shape(2, floor_div(x->dim(2), 2)));
  return (Term(b, halves[0]) * Term(b, halves[1])(Fn::gelu)).to(node.input(0)->dtype());
}

}  // namespace

Converters fused_layer_converters() {
  return {
      {"com.microsoft.BiasAdd", convert_bias_add},
      {"com.microsoft.BiasSplitGelu", convert_bias_split_gelu},
      {"com.microsoft.EmbedLayerNormalization", convert_embedding},
      {"com.microsoft.FusedMatMul", convert_fused_matmul},
      {"com.microsoft.GatherBlockQuantized", convert_gather_quantized},
      {"com.microsoft.GroupNorm", convert_group_norm},
  };
}

}  // namespace anyshape::onnx
