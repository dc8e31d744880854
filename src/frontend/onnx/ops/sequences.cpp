#include "frontend/onnx/registry.h"

namespace anyshape::onnx {

Converters sequence_converters() { return {}; }

}  // namespace anyshape::onnx
