#include "frontend/onnx/registry.h"

namespace anyshape::onnx {

Converters fused_attention_converters() { return {}; }

}  // namespace anyshape::onnx
