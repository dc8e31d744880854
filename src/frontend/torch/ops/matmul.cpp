#include <cmath>

#include "frontend/torch/registry.h"
#include "ir/compose/einsum.h"
#include "ir/ops.h"

namespace anyshape::torch {
namespace {

Term product(Builder& b, const AtenNode& node, int first) {
  return {b, b.matmul(node.term(first).value(), node.term(first + 1).value())};
}

/// Unlike matmul, this does not broadcast its batch.
Term batched_product(Builder& b, const AtenNode& node, int first) {
  const Value* x = node.value(first);
  const Value* y = node.value(first + 1);
  if (x->rank() != 3 || y->rank() != 3) fail("It needs two batches of matrices.");
  b.require(x->dim(0) == y->dim(0), "cannot multiply batches of {} and {}", {x->dim(0), y->dim(0)});
  return product(b, node, first);
}

/// beta * self + alpha * product. Each call decides where the bias broadcasts.
Outputs add_bias(Builder& b, const AtenNode& node, Term product) {
  if (node.has("alpha")) product = product * node.term("alpha");
  Term bias(b, b.broadcast_to(node.term(0).value(), product->shape()));
  // A beta of 0 leaves out even a NaN.
  if (node.has("beta")) bias = where(node.term("beta")(Fn::equal, 0), 0, bias * node.term("beta"));
  return product + bias;
}

Term outer(Builder& b, const AtenNode& node, int first) {
  if (node.value(first)->rank() != 1) fail("It needs vectors.");
  return Term(b, b.unsqueeze(node.term(first).value(), {1})) * node.term(first + 1);
}

Outputs convert_linear(Builder& b, const AtenNode& node) {
  Value* weight = node.term("weight").value();
  const Term y(b, b.matmul(node.term(0).value(),
                           weight->rank() == 2 ? b.transpose(weight, {1, 0}) : weight));
  return node.has("bias") ? y + node.term("bias") : y;
}

Outputs convert_einsum(Builder& b, const AtenNode& node) {
  node.ignore({"path"});
  std::vector<Value*> operands = node.values("tensors");
  for (Value*& operand : operands) operand = b.cast(operand, node.compute_type());
  return einsum(b, node.string("equation"), operands);
}

Outputs convert_attention(Builder& b, const AtenNode& node) {
  if (node.real("dropout_p", 0) != 0) decline("It has dropout, which is random.");
  const Term q = node.term("query");
  const auto operand = [&](const char* name) {
    Value* x = node.term(name).value();
    if (x->rank() < 2 || q->rank() < 2) fail("It needs matrices.");
    const bool shares_heads = node.flag("enable_gqa") || node.def().target.starts_with("aten._");
    return shares_heads && x->rank() > 2 && q->rank() > 2
               ? b.repeat_heads(x, x->rank() - 3, q->dim(-3))
               : x;
  };
  Value* keys = operand("key");
  Term scores(b, b.matmul(q.value(), b.move_axis(keys, keys->rank() - 1, keys->rank() - 2)));
  scores = scores *
           (node.has("scale")
                ? node.term("scale")
                : (1 / Term(b, b.size(max(q->dim(-1), 1), DType::f64))(Fn::sqrt)).to(q->dtype()));
  const auto hide = [&](Value* mask) {
    // The bias is made at the mask's own size, and only then broadcast.
    const Term bias = mask->dtype() == DType::boolean ? where(Term(b, mask), 0, q.number(-HUGE_VAL))
                                                      : Term(b, mask).to(q->dtype());
    scores = scores + Term(b, b.broadcast_to(bias.value(), scores->shape()));
  };
  if (node.has("attn_mask")) hide(node.value("attn_mask"));
  if (node.flag("is_causal"))
    hide(b.apply(Fn::less_equal,
                 {b.iota(scores->dim(-1)), b.unsqueeze(b.iota(scores->dim(-2)), {1})}));
  return b.matmul(b.add(Softmax(false, true), {scores.value()}), operand("value"));
}

}  // namespace

Converters matmul_converters() {
  using N = const AtenNode&;
  return {
      {"addbmm",
       [](Builder& b, N n) {
         return add_bias(
             b, n, {b, b.squeeze(b.reduce(Fn::add, batched_product(b, n, 1).value(), {0}), {0})});
       }},
      {"addmm addmv", [](Builder& b, N n) { return add_bias(b, n, product(b, n, 1)); }},
      {"addr", [](Builder& b, N n) { return add_bias(b, n, outer(b, n, 1)); }},
      {"baddbmm", [](Builder& b, N n) { return add_bias(b, n, batched_product(b, n, 1)); }},
      {"bmm", [](Builder& b, N n) -> Outputs { return batched_product(b, n, 0); }},
      {"einsum", convert_einsum},
      {"linear", convert_linear},
      {"matmul linalg_matmul mm mv dot vdot",
       [](Builder& b, N n) -> Outputs { return product(b, n, 0); }},
      {"outer ger", [](Builder& b, N n) -> Outputs { return outer(b, n, 0); }},
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu",
       convert_attention, Aliases::never, "With dropout"},
  };
}

}  // namespace anyshape::torch
