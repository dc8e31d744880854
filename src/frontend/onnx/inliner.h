#pragma once

#include "frontend/onnx/proto.h"

namespace anyshape::onnx {

/// Replaces each call of one of the model's own functions by the function's nodes, and gives each
/// node the opset that it was written for. Throws Error if a function calls itself.
void inline_functions(ModelProto& model);

}  // namespace anyshape::onnx
