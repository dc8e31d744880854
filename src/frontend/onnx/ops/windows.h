#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

/// Convolves as the node's attributes say, and adds `bias` unless that is null.
Value* convolve_as(Builder& b, const OnnxNode& node, Value* x, Value* weights, Value* bias);

}  // namespace anyshape::onnx
