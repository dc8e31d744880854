// com.microsoft.GroupQueryAttention. Each example keeps its tokens at the front of the cache, and
// seqlens_k gives the position of its last one. So where the new tokens go comes from data.
#include "frontend/onnx/ops/expect.h"
#include "frontend/onnx/ops/fused.h"
#include "ir/compose/attention.h"
#include "ir/ops/rows.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSink
};

Value* reduce_once(Builder& b, Fn fn, Value* x, int64_t axis) {
  for (const auto& node : b.graph().nodes()) {
    const auto* reduce = node->as<Reduce>();
    if (reduce != nullptr && node->input(0) == x && reduce->fn == fn && reduce->axis == axis)
      return node->output();
  }
  return b.reduce(fn, x, {axis});
}

/// The least or greatest element. All layers get one symbol for it, as each read starts a stage.
Int extreme(Builder& b, Fn fn, Value* x) {
  for (int64_t axis = 0; axis < x->rank(); ++axis) x = reduce_once(b, fn, x, axis);
  return b.sizes_of(x)[0];
}

/// Where the new tokens lie among those of the cache.
class Placement {
 public:
  Placement(Builder& b, const OnnxNode& node, const Int& batch, const Int& fresh, const Int& past)
      : b_(b),
        fresh_(fresh),
        past_(past),
        total_(total_length(b, node)),
        is_prompt_(b, b.size(total_ == fresh, DType::boolean)),
        last_(b, b.cast(b.reshape(node.input(kLastPositions), {batch, 1}), DType::i64)),
        starts_(where(is_prompt_, 0, last_ + 1 - number(fresh))) {
    const Int least = extreme(b, Fn::min, node.input(kLastPositions));
    const Int most = extreme(b, Fn::max, node.input(kLastPositions));
    const sym::Bool is_prompt = total_ == fresh;
    b.require(total_ >= fresh, "has {} new tokens in a total of {}", {fresh, total_});
    b.require(most < total_, "has seqlens_k of {} for a total of {} tokens", {most, total_});
    b.require(least >= select(is_prompt, min(fresh - 1, 0), fresh - 1),
              "has seqlens_k of {} for {} new tokens", {least, fresh});
    b.require(is_prompt || most < past + fresh,
              "has seqlens_k of {}, but only {} past and {} new tokens", {most, past, fresh});
    length_ = b.assume(past <= total_) ? total_ : max(past, total_);
    kept_ = b.shorten(max(min(select(is_prompt, 0, least + 1 - fresh), past), 0));
  }

  const Int& total() const { return total_; }
  /// A bool scalar. Only a first prompt may end in padding, and it ignores the past.
  const Term& is_prompt() const { return is_prompt_; }
  /// [batch, new tokens]
  Term positions() const { return starts_ + Term(b_, b_.iota(fresh_)); }

  /// [batch, 1, new tokens, total]. A negative `window` has no limit.
  Value* visible_keys(int64_t window) const {
    const auto per_query = [&](const Term& x) { return Term(b_, b_.unsqueeze(x.value(), {1, 3})); };
    const Term key(b_, b_.iota(total_));
    const Term is_before = key <= per_query(positions()(Fn::min, last_));
    if (window < 0) return is_before.value();
    return is_before(Fn::logical_and, key > per_query(positions() - number(window))).value();
  }

  /// For each example its past tokens, then the new ones, then zeros. The rows that all examples
  /// keep are joined to the rest unchanged. Without padding they are the whole past.
  Value* present(Value* past, Value* added) const {
    const Int loose = past_ - kept_;
    Value* zeros = b_.filled(with_dim(added->shape(), 2, 1), 0, added->dtype());
    Value* sources = b_.concat({b_.slice(past, 2, kept_, loose), added, zeros}, 2);
    const Term row(b_, b_.iota(length_ - kept_));
    const Term token = row + number(kept_) - starts_;
    const Term source = where(token < 0, row, token(Fn::min, number(fresh_)) + number(loose));
    Value* picks = b_.broadcast_to(b_.unsqueeze(source.value(), {1, 3}),
                                   with_dim(added->shape(), 2, length_ - kept_));
    return b_.concat({b_.slice(past, 2, 0, kept_), b_.take_along(sources, picks, 2, false)}, 2);
  }

 private:
  static Int total_length(Builder& b, const OnnxNode& node) {
    // Reading the input itself, and no reshape of it, gives all layers one symbol.
    Value* given = node.input(kTotalLength);
    return b.sizes_of(sym::product(given->shape()).is(1) ? given : b.reshape(given, {}))[0];
  }

  Term number(const Int& value) const { return {b_, b_.size(value)}; }

  Builder& b_;
  Int fresh_;
  Int past_;
  Int total_;
  Term is_prompt_;
  Term last_;    // [batch, 1]
  Term starts_;  // [batch, 1]
  Int length_;   // Of the present, which is never shorter than the past.
  Int kept_;
};

/// The new queries, keys and values.
std::vector<Value*> new_heads(Builder& b, const OnnxNode& node) {
  const Int heads = node.int_attribute("num_heads");
  const Int key_heads = node.int_attribute("kv_num_heads");
  if (node.optional_input(kKey) == nullptr) {
    return b.split(split_heads(b, node.input(kQuery), heads + 2 * key_heads), 1,
                   {heads, key_heads, key_heads});
  }
  Value* q = split_heads(b, node.input(kQuery), heads);
  const Shape shape{q->dim(0), q->dim(2), key_heads * q->dim(3)};
  return {q, split_heads(b, expect_shape(b, node.input(kKey), shape, "keys"), key_heads),
          split_heads(b, expect_shape(b, node.input(kValue), shape, "values"), key_heads)};
}

Value* rotary_positions(Builder& b, const OnnxNode& node, const Placement& placement) {
  const Term counted = placement.positions();
  if (node.optional_input(kPositions) == nullptr) return counted.value();
  Value* given = expect_shape(b, node.input(kPositions), counted->shape(), "position_ids");
  // A first prompt counts on from the very first of them.
  const Term first(b, b.view(given, counted->shape(), {0, 0}));
  return where(placement.is_prompt(), first + counted, Term(b, given)).value();
}

void rotate(Builder& b, const OnnxNode& node, const Placement& placement, std::span<Value*> heads) {
  Value* at = rotary_positions(b, node, placement);
  Value* table = expect_rank(node.input(kCos), 2, "cosines");
  Value* cos = b.take(table, at, 0, false);
  Value* sin = b.take(expect_rank(node.input(kSin), 2, "sines"), at, 0, false);
  for (Value*& x : heads)
    x = rotate_pairs(b, x, cos, sin, node.int_attribute("rotary_interleaved", 0) != 0);
}

/// A sink is one more score in each row, which takes its share of the weight and has no value.
Term weigh(Builder& b, const OnnxNode& node, const Attention& attention, const Term& scores) {
  const bool is_smooth = node.int_attribute("smooth_softmax", 0) == 1;
  const bool has_sinks = node.optional_input(kSink) != nullptr;
  if (!is_smooth && !has_sinks) return attention.softmax(scores);
  Term excess(b, b.log_sum_exp(scores.value(), {scores->rank() - 1}));
  if (has_sinks) {
    Value* sinks = expect_shape(b, node.term(kSink).value(), {attention.shape()[1]}, "head_sink");
    excess = excess - attention.fit(b.unsqueeze(sinks, {1, 2}));
  }
  return attention.softmax(scores) * excess(Fn::sigmoid);
}

Value* attend(Builder& b, const OnnxNode& node, const Placement& placement, Value* q, Value* k,
              Value* v) {
  const Attention attention(b, q, b.slice(k, 2, 0, placement.total()),
                            b.slice(v, 2, 0, placement.total()), node.term(kQuery)->dtype());
  Term scores = soft_cap(attention.scores(nonzero_scale(node)), node.float_attribute("softcap", 0));
  if (Value* bias = node.optional_input(kBias))
    scores = scores + attention.fit(bias).to(scores->dtype());
  const int64_t window = node.int_attribute("local_window_size", -1);
  if (window == 0) fail("Its local_window_size of 0 leaves no key to attend to.");
  scores =
      where(attention.fit(placement.visible_keys(window)), scores, lowest_score(scores->dtype()));
  return attention.merged(attention.mix(weigh(b, node, attention, scores)).to(q->dtype()));
}

}  // namespace

Outputs convert_group_query_attention(Builder& b, const OnnxNode& node) {
  node.ignore({"rotary_interleaved", "kv_cache_bit_width", "qk_output"});
  node.choice("k_quant_type", {"NONE"});
  node.choice("v_quant_type", {"NONE"});
  std::vector<Value*> heads = new_heads(b, node);
  const Shape shape = heads[1]->shape();
  const bool has_past =
      node.optional_input(kPastKey) != nullptr || node.optional_input(kPastValue) != nullptr;
  const Int past = has_past ? expect_rank(node.input(kPastKey), 4, "past keys")->dim(2) : 0;
  const auto cache = [&](size_t input) {
    return has_past ? expect_shape(b, node.input(input), with_dim(shape, 2, past), "past")
                    : b.slice(heads[1], 2, 0, 0);
  };
  const Placement placement(b, node, shape[0], shape[2], past);
  if (node.int_attribute("do_rotary", 0) != 0)
    rotate(b, node, placement, std::span(heads).first(2));
  Value* k = placement.present(cache(kPastKey), heads[1]);
  Value* v = placement.present(cache(kPastValue), heads[2]);
  return std::vector{attend(b, node, placement, heads[0], k, v), k, v};
}

}  // namespace anyshape::onnx
