// What the files of the com.microsoft fused operators share.
#pragma once

#include "frontend/onnx/registry.h"

namespace anyshape::onnx {

/// Nothing where the node leaves the scale to the heads' width, which a scale of 0 also does.
inline std::optional<double> nonzero_scale(const OnnxNode& node) {
  const double scale = node.float_attribute("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

Outputs convert_group_query_attention(Builder& b, const OnnxNode& node);
Converters fused_layer_converters();

}  // namespace anyshape::onnx
