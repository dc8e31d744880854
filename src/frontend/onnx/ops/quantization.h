#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

/// float32 from the inputs of these numbers. The zero point may be left out.
Term dequantize(Builder& b, const OnnxNode& node, size_t codes, size_t scale, size_t zero,
                int64_t axis, int64_t block = 0);

/// Whole numbers, clamped to an integer type.
Term saturate(const Term& x, DType dtype);

struct DynamicCodes {
  Term codes;
  Term scale;
  Term zero;
};
/// As DynamicQuantizeLinear.
DynamicCodes quantize_dynamically(Builder& b, const Term& x);

}  // namespace anyshape::onnx
