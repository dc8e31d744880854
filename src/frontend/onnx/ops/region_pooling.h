#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

Outputs convert_max_roi_pool(Builder& b, const OnnxNode& node);
Outputs convert_roi_align(Builder& b, const OnnxNode& node);

}  // namespace anyshape::onnx
