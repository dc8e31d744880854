#include "ir/compose/activations.h"
#include "frontend/torch/registry.h"

namespace anyshape::torch {
namespace {

Outputs convert_elu(Builder& /*b*/, const AtenNode& node) {
  const Term x = node.term(0);
  return elu(x, node.term("alpha", 1), x * node.term("input_scale", 1)) * node.term("scale", 1);
}

Outputs convert_selu(Builder& /*b*/, const AtenNode& node) {
  const Term x = node.term(0);
  return elu(x, x.number(kSeluAlpha), x) * kSeluScale;
}

Outputs convert_softplus(Builder& /*b*/, const AtenNode& node) {
  const Term beta = node.term("beta", 1);
  const Term scaled = node.term(0) * beta;
  return where(scaled > node.term("threshold", 20), node.term(0), softplus(scaled) / beta);
}

Outputs convert_prelu(Builder& b, const AtenNode& node) {
  const Term x = node.term(0);
  Value* slope = node.term(1).value();
  // One slope for each channel, unless they are shaped to broadcast already.
  if (slope->rank() == 1)
    slope =
        x->rank() == 0 ? b.reshape(slope, {}) : b.unsqueeze(slope, axes_between(1, x->rank() - 1));
  return where(x > 0, x, x * Term(b, slope));
}

Outputs convert_glu(Builder& b, const AtenNode& node) {
  const int64_t axis = to_axis(node.integer("dim", -1), node.self()->rank());
  const sym::Int half = floor_div(node.self()->dim(axis), 2);
  const std::vector<Value*> parts = b.split(node.term(0).value(), axis, {half, half});
  return Term(b, parts[0]) * Term(b, parts[1])(Fn::sigmoid);
}

Outputs convert_softshrink(Builder& /*b*/, const AtenNode& node) {
  const Term limit = node.term("lambd", 0.5);
  return node.term(0) - node.term(0)(Fn::max, -limit)(Fn::min, limit);
}

Outputs convert_dropout(Builder& b, const AtenNode& node) {
  node.ignore({1});
  if (node.flag("train", true) && node.real(1) != 0)
    decline("It is in training mode, which is random.");
  return std::vector{node.self(), b.filled(node.self()->shape(), 1, DType::boolean)};
}

}  // namespace

Converters activation_converters() {
  using N = const AtenNode&;
  constexpr std::string_view kTraining = "In training mode";
  return {
      {"celu",
       [](Builder&, N n) -> Outputs {
         return elu(n.term(0), n.term("alpha", 1), n.term(0) / n.term("alpha", 1));
       }},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", convert_dropout,
       Aliases::always, kTraining},
      {"elu", convert_elu},
      {"gelu",
       [](Builder&, N n) -> Outputs {
         return n.term(0)(n.string("approximate") == "tanh" ? Fn::gelu_tanh : Fn::gelu);
       }},
      {"glu", convert_glu},
      {"hardshrink",
       [](Builder&, N n) -> Outputs {
         return where(n.term(0)(Fn::abs) <= n.term("lambd", 0.5), 0, n.term(0));
       }},
      {"hardsigmoid", [](Builder&, N n) -> Outputs { return hard_sigmoid(n.term(0)); }},
      {"hardswish", [](Builder&, N n) -> Outputs { return n.term(0) * hard_sigmoid(n.term(0)); }},
      {"hardtanh",
       [](Builder&, N n) -> Outputs {
         return n.term(0)(Fn::max, n.term("min_val", -1))(Fn::min, n.term("max_val", 1));
       }},
      {"leaky_relu",
       [](Builder&, N n) -> Outputs {
         return where(n.term(0) < 0, n.term(0) * n.term("negative_slope", 0.01), n.term(0));
       }},
      {"log_sigmoid", [](Builder&, N n) -> Outputs { return -softplus(-n.term(0)); }},
      {"mish", [](Builder&, N n) -> Outputs { return n.term(0) * softplus(n.term(0))(Fn::tanh); }},
      {"native_dropout", convert_dropout, Aliases::never, kTraining},
      {"prelu", convert_prelu},
      {"relu", [](Builder&, N n) -> Outputs { return n.term(0)(Fn::max, 0); }},
      {"relu6", [](Builder&, N n) -> Outputs { return n.term(0).clamped(0, 6); }},
      {"selu", convert_selu},
      {"sigmoid", [](Builder&, N n) -> Outputs { return n.term(0)(Fn::sigmoid); }},
      {"silu", [](Builder&, N n) -> Outputs { return n.term(0) * n.term(0)(Fn::sigmoid); }},
      {"softplus", convert_softplus},
      {"softshrink", convert_softshrink},
      {"tanh", [](Builder&, N n) -> Outputs { return n.term(0)(Fn::tanh); }},
      {"threshold",
       [](Builder&, N n) -> Outputs {
         return where(n.term(0) <= n.term(1), n.term(2), n.term(0));
       }},
  };
}

}  // namespace anyshape::torch
