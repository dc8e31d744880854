#include "frontend/onnx/registry.h"

namespace anyshape::onnx {

Converters vision_converters() { return {}; }

}  // namespace anyshape::onnx
