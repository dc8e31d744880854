#include "frontend/onnx/ops/gate_activations.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "ir/compose/activations.h"

namespace anyshape::onnx {
namespace {

struct Kind {
  std::string_view name;
  int parameters;  // 1 takes an alpha, and 2 a beta as well.
  GateActivation with_defaults;
};

using X = const Term&;

constexpr std::array<Kind, 11> kKinds{{
    {"Affine", 2, {[](X x, double alpha, double beta) { return x * alpha + beta; }, 1, 0}},
    {"Elu", 1, {[](X x, double alpha, double) { return elu(x, x.number(alpha), x); }, 1, 0}},
    {"HardSigmoid",
     2,
     {[](X x, double alpha, double beta) { return (x * alpha + beta).clamped(0, 1); }, 0.2F, 0.5}},
    {"LeakyRelu",
     1,
     {[](X x, double alpha, double) { return where(x < 0, x * alpha, x); }, 0.01F, 0}},
    {"Relu", 0, {[](X x, double, double) { return x(Fn::max, 0); }, 0, 0}},
    {"ScaledTanh",
     2,
     {[](X x, double alpha, double beta) { return alpha * (x * beta)(Fn::tanh); }, 1, 1}},
    {"Sigmoid", 0, {[](X x, double, double) { return x(Fn::sigmoid); }, 0, 0}},
    {"Softplus", 0, {[](X x, double, double) { return softplus(x); }, 0, 0}},
    {"Softsign", 0, {[](X x, double, double) { return x / (x(Fn::abs) + 1); }, 0, 0}},
    {"Tanh", 0, {[](X x, double, double) { return x(Fn::tanh); }, 0, 0}},
    {"ThresholdedRelu",
     1,
     {[](X x, double alpha, double) { return where(x > alpha, x, 0); }, 1, 0}},
}};

/// Only the activations that take a parameter use up a value of its list.
class Parameters {
 public:
  Parameters(const OnnxNode& node, std::string_view attribute) {
    if (node.has(attribute)) left_ = node.attribute(attribute).reals;
  }

  void take(double& value) {
    if (left_.empty()) return;
    value = left_.front();
    left_ = left_.subspan(1);
  }

 private:
  std::span<const double> left_;
};

}  // namespace

std::vector<GateActivation> gate_activations(const OnnxNode& node,
                                             std::span<const std::string_view> usual,
                                             int64_t directions) {
  const size_t count = usual.size() * directions;
  const bool is_named = node.has("activations");
  if (is_named && node.attribute("activations").texts.size() < count)
    fail("It names too few activations.");
  Parameters alphas(node, "activation_alpha");
  Parameters betas(node, "activation_beta");
  std::vector<GateActivation> all;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view name =
        is_named ? node.attribute("activations").texts[i] : usual[i % usual.size()];
    const auto* kind = std::ranges::find(kKinds, name, &Kind::name);
    if (kind == kKinds.end()) fail("Its activation {} is not supported.", quote(name));
    all.push_back(kind->with_defaults);
    if (kind->parameters > 0) alphas.take(all.back().alpha);
    if (kind->parameters > 1) betas.take(all.back().beta);
  }
  return all;
}

}  // namespace anyshape::onnx
