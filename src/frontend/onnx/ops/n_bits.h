#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

/// The first `count` values of each row of bytes, lowest bits first.
Term unpack_bits(Builder& b, Value* bytes, const sym::Int& count, int64_t bits);

/// com.microsoft.MatMulNBits
Outputs convert_matmul_n_bits(Builder& b, const OnnxNode& node);

}  // namespace anyshape::onnx
