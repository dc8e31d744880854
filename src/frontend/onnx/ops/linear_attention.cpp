#include "frontend/onnx/registry.h"

namespace anyshape::onnx {

Converters linear_attention_converters() { return {}; }

}  // namespace anyshape::onnx
