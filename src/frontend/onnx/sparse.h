#pragma once

#include "frontend/onnx/tensors.h"

namespace anyshape::onnx {

/// The tensor with all its zeros written out. Throws Error if its indices do not suit it.
Tensor to_dense(const SparseTensorProto& sparse, TensorReader& reader);

}  // namespace anyshape::onnx
