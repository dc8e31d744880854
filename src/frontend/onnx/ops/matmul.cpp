#include "frontend/onnx/registry.h"
#include "ir/compose/determinant.h"
#include "ir/compose/einsum.h"

namespace anyshape::onnx {
namespace {

Outputs convert_matmul(Builder& b, const OnnxNode& node) {
  return b.matmul(node.input(0), node.input(1));
}

Outputs convert_det(Builder& b, const OnnxNode& node) { return determinant(b, node.input(0)); }

Outputs convert_einsum(Builder& b, const OnnxNode& node) {
  return einsum(b, node.string_attribute("equation", ""), node.all_inputs());
}

Outputs convert_gemm(Builder& b, const OnnxNode& node) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    if (node.input(index)->rank() != 2) fail("It takes matrices with two axes.");
    return node.int_attribute(transposed, 0) != 0 ? b.transpose(node.input(index), {1, 0})
                                                  : node.input(index);
  };
  const auto scaled = [&](Value* x, double factor) {
    if (factor == 1) return x;
    return b.cast(b.apply(Fn::mul, is_float(x->dtype()) ? x : b.cast(x, DType::f64), factor),
                  x->dtype());
  };
  Value* left = matrix(0, "transA");
  Value* result = scaled(b.matmul(left, matrix(1, "transB")), node.float_attribute("alpha", 1));
  const double beta = node.float_attribute("beta", 1);
  if (node.optional_input(2) == nullptr || beta == 0) return result;
  return b.apply(Fn::add, {result, b.broadcast_to(scaled(node.input(2), beta), result->shape())});
}

}  // namespace

Converters matmul_converters() {
  return {
      {"Det", convert_det},
      {"Einsum", convert_einsum},
      {"Gemm", convert_gemm},
      {"MatMul", convert_matmul},
  };
}

}  // namespace anyshape::onnx
