#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

/// TfIdfVectorizer, for integer tokens.
Outputs convert_tf_idf(Builder& b, const OnnxNode& node);

}  // namespace anyshape::onnx
