// What ONNX adds to a plain cast when the result is a narrow float.
#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

/// Follows the node's attributes "saturate" and "round_mode".
Value* cast_as(Builder& b, const OnnxNode& node, Value* x, DType to);

}  // namespace anyshape::onnx
