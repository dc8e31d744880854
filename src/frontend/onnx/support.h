// What a model may hold. These checks come before anything is built.
#pragma once

#include "frontend/onnx/proto.h"

namespace anyshape::onnx {

/// Throws Error for operators, opsets and kinds of values that anyshape does not have. The model's
/// functions must have been inlined.
void check_supported(const ModelProto& model);

}  // namespace anyshape::onnx
