// The operators that ONNX Runtime's tools put into transformer files.
#include "frontend/onnx/ops/n_bits.h"
#include "frontend/onnx/registry.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

template <Fn kFn>
Outputs convert_gelu(Builder& /*b*/, const OnnxNode& node) {
  return (node.optional_input(1) != nullptr ? node.term(0) + node.term(1) : node.term(0))(kFn).to(
      node.input(0)->dtype());
}

Outputs convert_quick_gelu(Builder& /*b*/, const OnnxNode& node) {
  return (node.term(0) * (node.term(0) * node.float_attribute("alpha", 1.702F))(Fn::sigmoid))
      .to(node.input(0)->dtype());
}

template <bool kCentered>
Outputs convert_skip_norm(Builder& b, const OnnxNode& node) {
  const size_t bias = kCentered ? 4 : 3;
  const DType dtype = node.input(0)->dtype();
  const Term sum =
      (node.optional_input(bias) != nullptr ? node.term(0) + node.term(bias) : node.term(0)) +
      node.term(1);
  Term y =
      Term(b, b.add(Normalize(node.float_attribute("epsilon", 1e-12F), kCentered), {sum.value()})) *
      node.term(2);
  if (kCentered && node.optional_input(3) != nullptr) y = y + node.term(3);
  return std::vector<Value*>{y.to(dtype).value(), nullptr, nullptr, sum.to(dtype).value()};
}

}  // namespace

Converters microsoft_converters() {
  return {
      {"com.microsoft.BiasGelu", convert_gelu<Fn::gelu>},
      {"com.microsoft.FastGelu", convert_gelu<Fn::gelu_tanh>},
      {"com.microsoft.Gelu", convert_gelu<Fn::gelu>},
      {"com.microsoft.MatMulNBits", convert_matmul_n_bits},
      {"com.microsoft.QuickGelu", convert_quick_gelu},
      {"com.microsoft.SkipLayerNormalization", convert_skip_norm<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", convert_skip_norm<false>},
  };
}

}  // namespace anyshape::onnx
