// Attention is spelled out in primitives, and the passes fuse it like any other spelling.
#include <array>
#include <cfloat>
#include <cmath>

#include "frontend/onnx/registry.h"

#include "ir/ops/rows.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

/// [batch, heads, length, width], from that or from [batch, length, heads * width].
Value* by_head(Builder& b, const OnnxNode& node, size_t input, std::string_view heads_attribute) {
  Value* x = node.input(input);
  node.ignore({heads_attribute});
  if (x->rank() == 4) return x;
  const int64_t heads = node.int_attribute(heads_attribute);
  if (x->rank() != 3 || heads < 1) fail("It takes inputs with 3 or 4 axes, and at least one head.");
  return b.transpose(b.reshape(x, {x->dim(0), x->dim(1), heads, floor_div(x->dim(2), heads)}),
                     {0, 2, 1, 3});
}

/// `lowest` replaces the scores that a boolean mask hides.
Value* add_masks(Builder& b, const OnnxNode& node, Value* scores, const Int& past, double lowest) {
  const DType dtype = scores->dtype();
  const Int keys = scores->dim(3);
  const auto add = [&](Value* mask) {
    mask = b.broadcast_to(mask, scores->shape());
    scores = mask->dtype() == DType::boolean
                 ? b.apply(Fn::select, {mask, scores, b.scalar(lowest, dtype)})
                 : b.apply(Fn::add, {scores, b.cast(mask, dtype)});
  };

  if (Value* mask = node.optional_input(3)) {
    if (node.opset() >= 24 && mask->rank() > 0 && !b.assume(mask->dim(-1) == keys)) {
      // Keys beyond the end of the mask are hidden.
      const Shape missing = with_dim(mask->shape(), mask->rank() - 1, keys - mask->dim(-1));
      Value* hidden = b.scalar(mask->dtype() == DType::boolean ? 0 : -HUGE_VAL, mask->dtype());
      mask = b.concat({mask, b.broadcast_to(hidden, missing)}, mask->rank() - 1);
    }
    add(mask);
  }
  if (node.int_attribute("is_causal", 0) != 0) {
    Value* last_visible =
        b.apply(Fn::add, {b.unsqueeze(b.iota(scores->dim(2)), {1}), b.size(past)});
    add(b.apply(Fn::less_equal, {b.iota(keys), last_visible}));
  }
  if (Value* lengths = node.optional_input(6)) {
    add(b.apply(Fn::less, {b.iota(keys), b.reshape(lengths, {scores->dim(0), 1, 1, 1})}));
  }
  return scores;
}

Outputs convert_attention(Builder& b, const OnnxNode& node) {
  Value* q = by_head(b, node, 0, "q_num_heads");
  Value* k = by_head(b, node, 1, "kv_num_heads");
  Value* v = by_head(b, node, 2, "kv_num_heads");
  const Int fresh = k->dim(2);
  if (node.optional_input(4) != nullptr) {
    if (node.input(4)->rank() != 4 || node.input(5)->rank() != 4)
      fail("Its past keys and values need 4 axes.");
    k = b.concat({node.input(4), k}, 2);
    v = b.concat({node.input(5), v}, 2);
  }
  const DType dtype = q->dtype();
  const bool wants_double = node.has("softmax_precision") &&
                            to_dtype(node.int_attribute("softmax_precision")) == DType::f64;
  const DType wide = dtype == DType::f64 || wants_double ? DType::f64 : DType::f32;
  const auto operand = [&](Value* x) { return b.repeat_heads(b.cast(x, wide), 1, q->dim(1)); };

  Value* scores = b.matmul(b.cast(q, wide), b.transpose(operand(k), {0, 1, 3, 2}));
  scores = node.has("scale")
               ? b.apply(Fn::mul, scores, node.float_attribute("scale"))
               : b.apply(Fn::div, {scores, b.apply(Fn::sqrt, {b.size(q->dim(3), wide)})});
  Value* capped = scores;
  if (const double cap = node.float_attribute("softcap", 0); cap > 0) {
    capped = b.apply(Fn::mul, b.apply(Fn::tanh, {b.apply(Fn::div, scores, cap)}), cap);
  }
  const auto masked = [&](double lowest) {
    return add_masks(b, node, capped, k->dim(2) - fresh, lowest);
  };
  // As in ONNX Runtime, a row that a boolean mask hides wholly averages the values. With -inf, its
  // NaN would reach the visible rows in the next layer.
  Value* weights = b.add(Softmax(), {masked(wide == DType::f64 ? -DBL_MAX : -FLT_MAX)});
  Value* y = b.cast(b.matmul(weights, operand(v)), dtype);
  if (node.input(0)->rank() == 3) {
    y = b.reshape(b.transpose(y, {0, 2, 1, 3}), {y->dim(0), y->dim(2), y->dim(1) * y->dim(3)});
  }
  const std::array stages{scores, capped, masked(-HUGE_VAL), weights};
  const int64_t shown = node.int_attribute("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(stages)) fail("Its qk_matmul_output_mode must be 0 to 3.");
  return std::vector{y, k, v, b.cast(stages[shown], dtype)};
}

Outputs convert_rotary(Builder& b, const OnnxNode& node) {
  Value* x = b.widen(by_head(b, node, 0, "num_heads"));
  const Int given = node.int_attribute("rotary_embedding_dim", 0);
  const Int half = floor_div(given.is(0) ? x->dim(3) : given, 2);
  const auto angles = [&](size_t input) {
    Value* table = node.optional_input(3) != nullptr
                       ? b.take(node.input(input), node.input(3), 0, false)
                       : node.input(input);
    if (table->rank() != 3) fail("It needs an angle for each example, position and pair.");
    return Term(b, b.broadcast_to(b.unsqueeze(table, {1}), with_dim(x->shape(), 3, half)))
        .to(x->dtype());
  };
  const std::vector<Value*> parts = b.split(x, 3, {2 * half, x->dim(3) - 2 * half});
  const bool interleaved = node.int_attribute("interleaved", 0) != 0;
  const Term first(b, b.slice(parts[0], 3, 0, half, interleaved ? 2 : 1));
  const Term second(b, b.slice(parts[0], 3, interleaved ? 1 : half, half, interleaved ? 2 : 1));
  const int64_t pair_axis = interleaved ? 4 : 3;
  Value* turned =
      b.concat({b.unsqueeze((first * angles(1) - second * angles(2)).value(), {pair_axis}),
                b.unsqueeze((first * angles(2) + second * angles(1)).value(), {pair_axis})},
               pair_axis);
  Value* y =
      b.cast(b.concat({b.reshape(turned, parts[0]->shape()), parts[1]}, 3), node.input(0)->dtype());
  return node.input(0)->rank() == 4
             ? y
             : b.reshape(b.transpose(y, {0, 2, 1, 3}), node.input(0)->shape());
}

}  // namespace

Converters attention_converters() {
  return {{"Attention", convert_attention}, {"RotaryEmbedding", convert_rotary}};
}

}  // namespace anyshape::onnx
