// What ONNX Runtime's quantizer writes in its operator format, where the standard has no operator.
#include "frontend/onnx/ops/quantization.h"
#include "frontend/onnx/registry.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

using N = const OnnxNode&;

/// The codes at `first`, with a scale and a zero point after them.
Term real_input(Builder& b, N node, size_t first, int64_t axis = -1) {
  return dequantize(b, node, first, first + 1, first + 2, axis);
}

/// The scale and the zero point of the result are at `first`.
Outputs coded(Builder& b, N node, const Term& y, size_t first, DType dtype) {
  const Term steps = (y / node.scalar(first))(Fn::round);
  if (node.optional_input(first + 1) == nullptr) return saturate(steps, dtype);
  return saturate(steps + Term(b, b.cast(node.scalar(first + 1).value(), DType::f32)),
                  node.input(first + 1)->dtype());
}

template <Fn kFn>
Outputs convert_binary(Builder& b, N node) {
  return coded(b, node, real_input(b, node, 0)(kFn, real_input(b, node, 3)), 6,
               node.input(0)->dtype());
}

Outputs convert_sigmoid(Builder& b, N node) {
  return coded(b, node, real_input(b, node, 0)(Fn::sigmoid), 3, node.input(0)->dtype());
}

Outputs convert_leaky_relu(Builder& b, N node) {
  const Term x = real_input(b, node, 0);
  return coded(b, node, where(x < 0, x * node.float_attribute("alpha", 0.01F), x), 3,
               node.input(0)->dtype());
}

Outputs convert_global_average(Builder& b, N node) {
  const int64_t rank = node.input(0)->rank();
  if (rank < 3) fail("It needs an input with at least 3 axes.");
  const int64_t first = node.int_attribute("channels_last", 0) != 0 ? 1 : 2;
  const Term mean(b, b.mean(real_input(b, node, 0).value(), axes_between(first, first + rank - 2)));
  return coded(b, node, mean, 3, node.input(0)->dtype());
}

Outputs convert_concat(Builder& b, N node) {
  std::vector<Value*> parts{real_input(b, node, 2).value()};
  for (size_t i = 5; i < node.input_count(); i += 3)
    parts.push_back(real_input(b, node, i).value());
  const Term joined(b, b.concat(parts, to_axis(node.int_attribute("axis"), parts[0]->rank())));
  return coded(b, node, joined, 0, node.input(2)->dtype());
}

Outputs convert_gemm(Builder& b, N node) {
  const auto matrix = [&](size_t first, std::string_view transposes) {
    if (node.input(first)->rank() != 2) fail("It needs two matrices.");
    const bool is_turned = node.int_attribute(transposes, 0) != 0;
    Value* x = real_input(b, node, first, is_turned ? 0 : 1).value();
    return is_turned ? b.transpose(x, {1, 0}) : x;
  };
  Value* left = matrix(0, "transA");
  Term y(b, b.matmul(left, matrix(3, "transB")));
  if (node.optional_input(6) != nullptr)
    y = y + node.term(6).to(DType::f32) * (node.term(1) * node.term(4));
  y = y * node.float_attribute("alpha", 1);
  return node.optional_input(7) != nullptr ? coded(b, node, y, 7, node.input(0)->dtype()) : y;
}

Outputs convert_matmul_to_float(Builder& b, N node) {
  Value* left = dequantize(b, node, 0, 2, 4, -1).value();
  const Term y(b, b.matmul(left, dequantize(b, node, 1, 3, 5, -1).value()));
  return (node.optional_input(6) != nullptr ? y + node.term(6) : y).to(node.input(2)->dtype());
}

Outputs convert_dynamic_matmul(Builder& b, N node) {
  const DynamicCodes x = quantize_dynamically(b, node.term(0));
  const Term left = (x.codes.to(DType::f32) - x.zero.to(DType::f32)) * x.scale;
  const Term y(b, b.matmul(left.value(), real_input(b, node, 1).value()));
  return node.optional_input(4) != nullptr ? y + node.term(4) : y;
}

}  // namespace

Converters quantized_microsoft_converters() {
  return {
      {"com.microsoft.DynamicQuantizeMatMul", convert_dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", convert_matmul_to_float},
      {"com.microsoft.QGemm", convert_gemm},
      {"com.microsoft.QLinearAdd", convert_binary<Fn::add>},
      {"com.microsoft.QLinearConcat", convert_concat},
      {"com.microsoft.QLinearGlobalAveragePool", convert_global_average},
      {"com.microsoft.QLinearLeakyRelu", convert_leaky_relu},
      {"com.microsoft.QLinearMul", convert_binary<Fn::mul>},
      {"com.microsoft.QLinearSigmoid", convert_sigmoid},
  };
}

}  // namespace anyshape::onnx
