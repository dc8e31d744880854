#include "ir/compose/activations.h"
#include "frontend/onnx/registry.h"

namespace anyshape::onnx {
namespace {

/// A formula in the first input, computed in at least float32.
template <Term (*kFormula)(const Term& x, const OnnxNode&)>
Outputs activation(Builder& /*b*/, const OnnxNode& node) {
  return kFormula(node.term(0), node).to(node.input(0)->dtype());
}

using N = const OnnxNode&;

Term celu(const Term& x, N n) {
  return elu(x, x.number(n.float_attribute("alpha", 1)), x / n.float_attribute("alpha", 1));
}
Term plain_elu(const Term& x, N n) { return elu(x, x.number(n.float_attribute("alpha", 1)), x); }
Term gelu(const Term& x, N n) {
  return x(n.choice("approximate", {"none", "tanh"}) == 0 ? Fn::gelu : Fn::gelu_tanh);
}
Term sloped_sigmoid(const Term& x, N n) {
  return (x * n.float_attribute("alpha", 0.2F) + n.float_attribute("beta", 0.5)).clamped(0, 1);
}
Term hard_swish(const Term& x, N /*n*/) { return x * hard_sigmoid(x); }
Term leaky_relu(const Term& x, N n) {
  return where(x < 0, x * n.float_attribute("alpha", 0.01F), x);
}
Term mish(const Term& x, N /*n*/) { return x * softplus(x)(Fn::tanh); }
Term prelu(const Term& x, N n) { return where(x < 0, x * n.term(1), x); }
Term relu(const Term& x, N /*n*/) { return x(Fn::max, 0); }
Term selu(const Term& x, N n) {
  return elu(x, x.number(n.float_attribute("alpha", kSeluAlpha)), x) *
         n.float_attribute("gamma", kSeluScale);
}
Term plain_softplus(const Term& x, N /*n*/) { return softplus(x); }
Term softsign(const Term& x, N /*n*/) { return x / (x(Fn::abs) + 1); }
Term swish(const Term& x, N n) { return x * (x * n.float_attribute("alpha", 1))(Fn::sigmoid); }
Term thresholded_relu(const Term& x, N n) { return where(x > n.float_attribute("alpha", 1), x, 0); }

Term shrink(const Term& x, N n) {
  const Term real = is_float(x->dtype()) ? x : x.to(DType::f64);
  const double limit = n.float_attribute("lambd", 0.5);
  const double bias = n.float_attribute("bias", 0);
  return where(real < -limit, real + bias, where(real > limit, real - bias, 0));
}

}  // namespace

Converters activation_converters() {
  return {
      {"Celu", activation<celu>},
      {"Elu", activation<plain_elu>},
      {"Gelu", activation<gelu>},
      {"HardSigmoid", activation<sloped_sigmoid>},
      {"HardSwish", activation<hard_swish>},
      {"LeakyRelu", activation<leaky_relu>},
      {"Mish", activation<mish>},
      {"PRelu", activation<prelu>},
      {"Relu", activation<relu>},
      {"Selu", activation<selu>},
      {"Shrink", activation<shrink>},
      {"Softplus", activation<plain_softplus>},
      {"Softsign", activation<softsign>},
      {"Swish", activation<swish>},
      {"ThresholdedRelu", activation<thresholded_relu>},
  };
}

}  // namespace anyshape::onnx
