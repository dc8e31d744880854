// The attention operators of com.microsoft, as ONNX Runtime's CPU kernels define them.
#include "frontend/onnx/ops/expect.h"
#include "frontend/onnx/ops/fused.h"
#include "ir/compose/attention.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

struct Heads {
  Value* q;
  Value* k;
  Value* v;
};

/// The element at one position of an axis, without that axis.
Value* pick(Builder& b, Value* x, int64_t axis, int64_t position) {
  return b.squeeze(b.slice(x, axis, position, 1), {axis});
}

/// [batch, keys], from a list that starts with where each example ends. One of twice the batch goes
/// on with where each starts, and one of 3 * batch + 2 with offsets that add nothing.
Term keys_in_range(Builder& b, Value* list, const Int& batch, const Int& keys) {
  const Int count = list->dim(0);
  b.require(count == batch || count == 2 * batch || count == 3 * batch + 2,
            "has {} mask indices for a batch of {}", {count, batch});
  const auto column = [&](const Int& first) {
    return Term(b, b.unsqueeze(b.slice(list, 0, first, batch), {1})).to(DType::i64);
  };
  const Term key(b, b.iota(keys));
  if (b.facts().proves_equal(count, batch)) return key < column(0);
  const sym::Bool has_starts = count == 2 * batch;
  const Term starts = where(Term(b, b.size(has_starts, DType::boolean)),
                            column(b.shorten(select(has_starts, batch, 0))), 0);
  return (key < column(0))(Fn::logical_and, key >= starts);
}

/// Whether each key is no padding, in a shape that broadcasts to that of the scores.
Term real_keys(Builder& b, Value* mask, const Shape& scores) {
  if (!is_integer(mask->dtype()) || mask->rank() < 1 || mask->rank() > 3)
    fail("It needs a mask of integers with 1 to 3 axes.");
  const Term is_real =
      mask->rank() == 1 ? keys_in_range(b, mask, scores[0], scores[3]) : Term(b, mask) > 0;
  return {b, b.unsqueeze(is_real.value(), axes_between(1, 5 - is_real->rank()))};
}

/// The result, and the scores that went into the softmax. `mask` and `bias` may be null.
std::pair<Value*, Value*> attend(Builder& b, const OnnxNode& node, const Heads& heads, Value* mask,
                                 Value* bias) {
  const Attention attention(b, heads.q, heads.k, heads.v, node.term(0)->dtype());
  const Shape& shape = attention.shape();
  Term scores = attention.scores(nonzero_scale(node));
  if (bias != nullptr) scores = scores + attention.fit(bias).to(scores->dtype());
  const Term penalty = scores.number(node.float_attribute("mask_filter_value", -10000));
  if (mask != nullptr)
    scores = scores + attention.fit(where(real_keys(b, mask, shape), 0, penalty).value());
  if (node.int_attribute("unidirectional", 0) != 0)
    scores =
        where(attention.causal_mask(shape[3] - shape[2]), scores, lowest_score(scores->dtype()));
  const DType dtype = node.input(0)->dtype();
  return {attention.merged(attention.mix(attention.softmax(scores)).to(dtype)),
          attention.by_head(scores.to(dtype))};
}

Heads project(Builder& b, const OnnxNode& node) {
  Value* weights = expect_rank(node.term(1).value(), 2, "weights");
  const Int width = weights->dim(1);
  Term all(b, b.matmul(expect_rank(node.term(0).value(), 3, "an input"), weights));
  if (node.optional_input(2) != nullptr)
    all = all + Term(b, expect_shape(b, node.term(2).value(), {width}, "bias"));
  const Shape widths = node.has("qkv_hidden_sizes") ? node.ints("qkv_hidden_sizes", 3, 0)
                                                    : Shape(3, floor_div(width, 3));
  const std::vector<Value*> parts = b.split(all.to(node.input(0)->dtype()).value(), 2, widths);
  const Int heads = node.int_attribute("num_heads");
  return {split_heads(b, parts[0], heads), split_heads(b, parts[1], heads),
          split_heads(b, parts[2], heads)};
}

Outputs convert_attention(Builder& b, const OnnxNode& node) {
  node.ignore({"rotary_embedding_dim"});
  if (node.int_attribute("do_rotary", 0) != 0 ||
      node.int_attribute("past_present_share_buffer", 0) != 0)
    fail("It has do_rotary or past_present_share_buffer, which are not supported.");
  Heads heads = project(b, node);
  Value* past = node.optional_input(4);
  Value* present = nullptr;
  if (past != nullptr || node.has_output(1))
    present = b.concat({b.unsqueeze(heads.k, {0}), b.unsqueeze(heads.v, {0})}, 0);
  if (past != nullptr) {
    present = b.concat({expect_rank(past, 5, "a past"), present}, 3);
    heads = {heads.q, pick(b, present, 0, 0), pick(b, present, 0, 1)};
  }
  return std::vector{attend(b, node, heads, node.optional_input(3), node.optional_input(5)).first,
                     present};
}

/// The parts of [batch, length, heads, parts, width].
std::vector<Value*> unpack(Builder& b, Value* x, const Int& heads, int64_t count) {
  expect_rank(x, 5, "packed heads");
  x = expect_shape(b, x, {x->dim(0), x->dim(1), heads, count, x->dim(4)}, "packed heads");
  std::vector<Value*> parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(b.move_axis(pick(b, x, 3, i), 2, 1));
  return parts;
}

Heads given_heads(Builder& b, const OnnxNode& node) {
  const Int heads = node.int_attribute("num_heads");
  if (node.optional_input(1) == nullptr) {
    const std::vector<Value*> parts = unpack(b, node.input(0), heads, 3);
    return {parts[0], parts[1], parts[2]};
  }
  Value* q = split_heads(b, node.input(0), heads);
  if (node.optional_input(2) == nullptr) {
    const std::vector<Value*> parts = unpack(b, node.input(1), heads, 2);
    return {q, parts[0], parts[1]};
  }
  if (node.input(1)->rank() == 4)
    return {q, node.input(1), expect_rank(node.input(2), 4, "values")};
  return {q, split_heads(b, node.input(1), heads), split_heads(b, node.input(2), heads)};
}

Heads add_bias(Builder& b, const OnnxNode& node, const Heads& heads) {
  const auto width = [](const Value* x) { return x->dim(1) * x->dim(3); };
  const std::vector<Value*> parts = b.split(expect_rank(node.input(3), 1, "a bias"), 0,
                                            {width(heads.q), width(heads.k), width(heads.v)});
  const auto add = [&](Value* x, Value* part) {
    return b.apply(Fn::add, {x, b.reshape(part, {x->dim(1), 1, x->dim(3)})});
  };
  // Keys and values that come split into heads are a cache, which has had its bias.
  if (node.optional_input(1) != nullptr && node.input(1)->rank() == 4)
    return {add(heads.q, parts[0]), heads.k, heads.v};
  return {add(heads.q, parts[0]), add(heads.k, parts[1]), add(heads.v, parts[2])};
}

Outputs convert_multi_head_attention(Builder& b, const OnnxNode& node) {
  if (node.optional_input(8) != nullptr || node.optional_input(9) != nullptr)
    fail("It has past_sequence_length or cache_indirection, which are not supported.");
  Heads heads = given_heads(b, node);
  if (node.optional_input(3) != nullptr) heads = add_bias(b, node, heads);
  if (node.int_attribute("unidirectional", 0) != 0) {
    b.require(heads.q->dim(2) == heads.k->dim(2) || heads.q->dim(2) <= 1,
              "cannot put {} queries in order with {} new keys",
              {heads.q->dim(2), heads.k->dim(2)});
  }
  if (node.optional_input(6) != nullptr || node.optional_input(7) != nullptr) {
    heads.k = b.concat({expect_rank(node.input(6), 4, "past keys"), heads.k}, 2);
    heads.v = b.concat({expect_rank(node.input(7), 4, "past values"), heads.v}, 2);
  }
  const auto [y, scores] = attend(b, node, heads, node.optional_input(4), node.optional_input(5));
  return std::vector{y, heads.k, heads.v, scores};
}

/// [batch, length], from that or from the one position at which every example starts.
Value* token_positions(Builder& b, const OnnxNode& node, const Value* x) {
  if (node.input(1)->rank() > 1)
    return expect_shape(b, node.input(1), {x->dim(0), x->dim(2)}, "positions");
  return b.unsqueeze((Term(b, b.iota(x->dim(2))) + node.scalar(1).to(DType::i64)).value(), {0});
}

Outputs convert_rotary(Builder& b, const OnnxNode& node) {
  node.ignore({"is_packed_batching"});
  if (node.float_attribute("scale", 1) != 1) fail("It has a scale, which is not supported.");
  Value* x = node.input(0);
  Value* cos = expect_rank(node.input(2), 2, "cosines");
  Value* sin = expect_shape(b, node.input(3), cos->shape(), "sines");
  const Int turned = 2 * cos->dim(1);
  const Int heads = node.int_attribute("num_heads", 0);
  const Int given = node.int_attribute("rotary_embedding_dim", 0);
  if (x->rank() != 4) {
    if (heads.is(0) && !given.is(0)) fail("It needs num_heads beside rotary_embedding_dim.");
    expect_rank(x, 3, "an input");
    x = split_heads(b, x, heads.is(0) ? floor_div(x->dim(2), max(turned, 1)) : heads);
  }
  const Int wanted = given.is(0) ? x->dim(3) : given;
  b.require(turned == wanted, "has angles for {} elements, but turns {}", {turned, wanted});
  Value* at = token_positions(b, node, x);
  Value* y = rotate_pairs(b, x, b.take(cos, at, 0, false), b.take(sin, at, 0, false),
                          node.int_attribute("interleaved", 0) != 0);
  return node.input(0)->rank() == 4 ? y : b.reshape(merge_heads(b, y), node.input(0)->shape());
}

}  // namespace

Converters fused_attention_converters() {
  Converters all = fused_layer_converters();
  all.insert(all.end(), {{"com.microsoft.Attention", convert_attention},
                         {"com.microsoft.GroupQueryAttention", convert_group_query_attention},
                         {"com.microsoft.MultiHeadAttention", convert_multi_head_attention},
                         {"com.microsoft.RotaryEmbedding", convert_rotary}});
  return all;
}

}  // namespace anyshape::onnx
