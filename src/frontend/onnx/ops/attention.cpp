// Attention is spelled out in primitives, and the passes fuse it like any other spelling.
#include "ir/compose/attention.h"

#include <array>
#include <cmath>

#include "base/text.h"
#include "frontend/onnx/ops/expect.h"
#include "frontend/onnx/registry.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

/// [batch, heads, length, width], from that or from [batch, length, heads * width].
Value* by_head(Builder& b, const OnnxNode& node, size_t input, std::string_view heads_attribute) {
  Value* x = node.input(input);
  node.ignore({heads_attribute});
  return x->rank() == 4 ? x : split_heads(b, x, node.int_attribute(heads_attribute));
}

std::optional<double> scale_of(const OnnxNode& node) {
  return node.has("scale") ? std::optional(node.float_attribute("scale")) : std::nullopt;
}

/// The type that the node asks for its softmax.
DType softmax_type(const OnnxNode& node) {
  return node.has("softmax_precision") ? to_dtype(node.int_attribute("softmax_precision"))
                                       : node.term(0)->dtype();
}

DType working_type(const OnnxNode& node) {
  return softmax_type(node) == DType::f64 || node.input(0)->dtype() == DType::f64 ? DType::f64
                                                                                  : DType::f32;
}

/// `lowest` replaces the scores that a boolean mask hides.
Term add_masks(Builder& b, const OnnxNode& node, const Attention& attention, Term scores,
               const Int& past, double lowest) {
  const Int keys = attention.shape()[3];
  if (Value* mask = node.optional_input(3)) {
    const bool is_boolean = mask->dtype() == DType::boolean;
    if (node.opset() >= 24 && mask->rank() > 0 && !b.assume(mask->dim(-1) == keys)) {
      // Keys beyond the end of the mask are hidden.
      const Shape missing = with_dim(mask->shape(), mask->rank() - 1, keys - mask->dim(-1));
      mask = b.concat({mask, b.filled(missing, is_boolean ? 0 : -HUGE_VAL, mask->dtype())},
                      mask->rank() - 1);
    }
    scores = is_boolean ? where(attention.fit(mask), scores, lowest)
                        : scores + attention.fit(mask).to(scores->dtype());
  }
  if (node.int_attribute("is_causal", 0) != 0)
    scores = where(attention.causal_mask(past), scores, lowest);
  if (Value* lengths = node.optional_input(6)) {
    Value* is_real =
        b.apply(Fn::less, {b.iota(keys), b.reshape(lengths, {attention.shape()[0], 1, 1, 1})});
    scores = where(attention.fit(is_real), scores, lowest);
  }
  return scores;
}

Outputs convert_attention(Builder& b, const OnnxNode& node) {
  Value* q = by_head(b, node, 0, "q_num_heads");
  Value* k = by_head(b, node, 1, "kv_num_heads");
  Value* v = by_head(b, node, 2, "kv_num_heads");
  const Int fresh = k->dim(2);
  if (node.optional_input(4) != nullptr) {
    k = b.concat({expect_rank(node.input(4), 4, "past keys"), k}, 2);
    v = b.concat({expect_rank(node.input(5), 4, "past values"), v}, 2);
  }
  const Attention attention(b, q, k, v, working_type(node));
  const Term scores = attention.scores(scale_of(node));
  const Term capped = soft_cap(scores, node.float_attribute("softcap", 0));
  const auto masked = [&](double lowest) {
    return add_masks(b, node, attention, capped, k->dim(2) - fresh, lowest);
  };
  // As in ONNX Runtime, a row that a boolean mask hides wholly averages the values. With -inf, its
  // NaN would reach the visible rows in the next layer.
  const Term weights = attention.softmax(masked(lowest_score(scores->dtype())));
  const Term y = attention.mix(weights).to(q->dtype());
  const std::array stages{scores, capped, masked(-HUGE_VAL), weights};
  const int64_t shown = node.int_attribute("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(stages)) fail("Its qk_matmul_output_mode must be 0 to 3.");
  return std::vector{node.input(0)->rank() == 3 ? attention.merged(y) : attention.by_head(y), k, v,
                     attention.by_head(stages[shown].to(q->dtype()))};
}

/// `x` after the node's graph of that name, if it has one.
Term modified(Builder& b, const OnnxNode& node, std::string_view name, const Term& x) {
  if (!node.has(name)) return x;
  std::vector<Value*> parameters = node.captured();
  parameters.insert(parameters.begin(), x.to(softmax_type(node)).value());
  const std::vector<Value*> results = node.call(name, b, parameters);
  if (results.size() != 1) fail("Its graph {} must give one result.", quote(name));
  return Term(b, expect_shape(b, results[0], x->shape(), name)).to(x->dtype());
}

Outputs convert_flex_attention(Builder& b, const OnnxNode& node) {
  Value* q = expect_rank(node.input(0), 4, "queries");
  // The graphs see one axis of heads, and a reshape for them would keep the matmuls apart.
  const bool has_graphs = node.has("score_mod") || node.has("prob_mod");
  const auto operand = [&](size_t input) {
    Value* x = expect_rank(node.input(input), 4, "keys and values");
    return has_graphs ? b.repeat_heads(x, 1, q->dim(1)) : x;
  };
  const Attention attention(b, q, operand(1), operand(2), working_type(node));
  const Term scores = modified(b, node, "score_mod", attention.scores(scale_of(node)));
  const Term weights = modified(b, node, "prob_mod", attention.softmax(scores));
  return attention.by_head(attention.mix(weights).to(q->dtype()));
}

Outputs convert_rotary(Builder& b, const OnnxNode& node) {
  Value* x = by_head(b, node, 0, "num_heads");
  const Int given = node.int_attribute("rotary_embedding_dim", 0);
  const Int pairs = floor_div(given.is(0) ? x->dim(3) : given, 2);
  const auto angles = [&](size_t input) {
    Value* table = node.optional_input(3) != nullptr
                       ? b.take(node.input(input), node.input(3), 0, false)
                       : node.input(input);
    if (table->rank() != 3) fail("It needs an angle for each example, position and pair.");
    return b.broadcast_to(table, with_dim(table->shape(), 2, pairs));
  };
  Value* y = rotate_pairs(b, x, angles(1), angles(2), node.int_attribute("interleaved", 0) != 0);
  return node.input(0)->rank() == 4 ? y : b.reshape(merge_heads(b, y), node.input(0)->shape());
}

}  // namespace

Converters attention_converters() {
  return {{"Attention", convert_attention},
          {"RotaryEmbedding", convert_rotary},
          {"ai.onnx.preview.FlexAttention", convert_flex_attention}};
}

}  // namespace anyshape::onnx
