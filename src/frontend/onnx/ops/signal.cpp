#include "frontend/onnx/registry.h"

namespace anyshape::onnx {

Converters signal_converters() { return {}; }

}  // namespace anyshape::onnx
