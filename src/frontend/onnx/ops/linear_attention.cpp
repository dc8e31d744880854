// The layers whose state has one size however many tokens came before.
#include "frontend/onnx/ops/expect.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/attention.h"
#include "ir/compose/control_flow.h"
#include "ir/index_map.h"

namespace anyshape::onnx {
namespace {

using sym::Int;
using Values = std::vector<Value*>;

struct UpdateRule {
  bool decays;    // The state fades before each token.
  bool corrects;  // A token writes only what its key does not already retrieve.
};

UpdateRule update_rule(const OnnxNode& node) {
  const size_t rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const UpdateRule wanted{rule < 2, rule % 2 == 0};
  if (wanted.decays != (node.optional_input(4) != nullptr) ||
      wanted.corrects != (node.optional_input(5) != nullptr))
    fail(
        "It needs a decay exactly if its rule is gated, and a beta exactly if it is a delta rule.");
  return wanted;
}

/// Places among the loop's parameters. The decays come next and the rates last, where there are
/// any.
enum Parameter : uint8_t { kStep, kState, kQueries, kKeys, kValues, kDecays };

/// One token of the recurrence. The state is [batch, heads, key width, value width].
Values advance(Builder& b, const Values& v, UpdateRule rule) {
  const auto now = [&](Value* all) { return Term(b, b.take(all, v[kStep], 0)); };
  const auto column = [&](const Term& row) { return Term(b, b.move_axis(row.value(), 3, 2)); };
  Term state(b, v[kState]);
  const auto retrieve = [&](const Term& rows) {
    return Term(b, b.matmul(rows.value(), state.value()));
  };
  const Term key = now(v[kKeys]);
  Term value = now(v[kValues]);
  if (rule.decays) state = state * column(now(v[kDecays]));
  if (rule.corrects) value = now(v.back()) * (value - retrieve(key));
  state = state + column(key) * value;
  const Term next = Term(b, v[kStep]) + 1;
  return {(next < Term(b, b.size(v[kKeys]->dim(0)))).value(), next.value(), state.value(),
          retrieve(now(v[kQueries])).value()};
}

/// What the loop reads, each as [length, batch, heads, rows, width]. Only the queries have several
/// rows, one for each query head that shares the state.
Values token_inputs(Builder& b, const OnnxNode& node, UpdateRule rule) {
  const int64_t query_heads = node.int_attribute("q_num_heads");
  const int64_t heads = node.int_attribute("kv_num_heads");
  if (heads < 1 || query_heads % heads != 0)
    fail("It cannot share {} key heads among {} query heads.", heads, query_heads);
  Value* q = split_heads(b, node.term(0).value(), query_heads);
  const Int batch = q->dim(0);
  const Int length = q->dim(2);
  const auto by_token = [&](size_t input, std::string_view what) {
    Value* x = expect_rank(b.cast(node.input(input), q->dtype()), 3, what);
    return expect_shape(b, x, {batch, length, x->dim(2)}, what);
  };
  const auto rows = [&](Value* x) { return b.unsqueeze(b.move_axis(x, 2, 0), {3}); };
  const Shape keys{batch, heads, length, q->dim(3)};
  Values inputs{
      b.reshape(b.move_axis(q, 2, 0), {length, batch, heads, query_heads / heads, keys[3]}),
      rows(expect_shape(b, split_heads(b, by_token(1, "keys"), heads), keys, "keys")),
      rows(split_heads(b, by_token(2, "values"), heads))};
  if (rule.decays) {
    Value* factors = split_heads(b, b.apply(Fn::exp, {by_token(4, "decay")}), heads);
    inputs.push_back(rows(factors->dim(3).is(1) ? factors : b.broadcast_to(factors, keys)));
  }
  if (rule.corrects) {
    Value* rates = b.broadcast_to(by_token(5, "beta"), {batch, length, heads});
    inputs.push_back(b.unsqueeze(b.move_axis(rates, 1, 0), {3, 4}));
  }
  return inputs;
}

Outputs convert_linear_attention(Builder& b, const OnnxNode& node) {
  node.ignore({"chunk_size"});
  const UpdateRule rule = update_rule(node);
  const Values inputs = token_inputs(b, node, rule);
  const Shape queries = b.dims(inputs[0]);
  const DType dtype = inputs[0]->dtype();
  const Shape state{queries[1], queries[2], queries[4], inputs[2]->dim(4)};
  Value* past = node.optional_input(3);
  Value* first = past != nullptr ? b.cast(expect_shape(b, past, state, "past_state"), dtype)
                                 : b.filled(state, 0, dtype);
  const Values results =
      repeat(b, b.size(queries[0] > 0, DType::boolean), {b.scalar(0, DType::i64), first}, inputs,
             [&](Builder& inner, const Values& v) { return advance(inner, v, rule); });
  Value* all =
      b.reshape(results.back(), {queries[0], queries[1], queries[2] * queries[3] * state[3]});
  const Term read(b, b.move_axis(all, 0, 1));
  const double scale = node.float_attribute("scale", 0);
  const Term y = scale != 0 ? read * scale : read / Term(b, b.size(queries[4], dtype))(Fn::sqrt);
  return Values{
      y.to(node.input(0)->dtype()).value(),
      b.cast(b.reshape(results[kState], state), (past != nullptr ? past : node.input(0))->dtype())};
}

Outputs convert_causal_conv(Builder& b, const OnnxNode& node) {
  Value* x = expect_rank(node.input(0), 3, "an input");
  const Int taps = expect_rank(node.input(1), 3, "weights")->dim(2);
  Value* weights = expect_shape(b, node.term(1).value(), {x->dim(1), 1, taps}, "weights");
  b.require(taps > 0, "has an empty kernel");
  const Shape state = with_dim(x->shape(), 2, taps - 1);
  Value* past = node.optional_input(3) != nullptr
                    ? expect_shape(b, node.input(3), state, "past_state")
                    : b.filled(state, 0, x->dtype());
  Value* padded = b.concat({past, x}, 2);
  // A sum of shifted views, because a convolution would refuse a call with no new tokens.
  const Shape at = index_range(0, 4);
  const Shape shape = concatenated({taps}, x->shape());
  const Term products = Term(b, b.view(b.widen(padded), shape, {at[1], at[2], at[0] + at[3]})) *
                        Term(b, b.view(weights, shape, {at[2], 0, at[0]}));
  Term y(b, b.squeeze(b.reduce(Fn::add, products.value(), {0}), {0}));
  if (node.optional_input(2) != nullptr)
    y = y + Term(b, b.unsqueeze(expect_shape(b, node.term(2).value(), {x->dim(1)}, "bias"), {1}));
  if (node.choice("activation", {"none", "silu", "swish"}) != 0) y = y * y(Fn::sigmoid);
  return Values{y.to(x->dtype()).value(), b.slice(padded, 2, x->dim(2), taps - 1)};
}

Outputs convert_microsoft_causal_conv(Builder& b, const OnnxNode& node) {
  if (node.int_attribute("ndim", 1) != 1) fail("It is supported for one spatial axis.");
  return convert_causal_conv(b, node);
}

}  // namespace

Converters linear_attention_converters() {
  return {
      {"CausalConvWithState", convert_causal_conv},
      {"LinearAttention", convert_linear_attention},
      {"com.microsoft.CausalConvWithState", convert_microsoft_causal_conv},
      {"com.microsoft.LinearAttention", convert_linear_attention},
  };
}

}  // namespace anyshape::onnx
