// Tensors from and to Python's arrays, without copies where the layout allows.
#pragma once

#include <nanobind/nanobind.h>

#include "anyshape/engine.h"

namespace anyshape::python {

/// Loads NumPy's C interface. Call it once, first.
void import_numpy();

/// The tensor keeps what it refers to alive, and must be destroyed with the GIL held.
Tensor to_tensor(nanobind::handle value, const TensorInfo& input);

/// A NumPy array that owns the tensor's elements.
nanobind::object to_array(Tensor tensor);

nanobind::object to_numpy_dtype(DType dtype);

}  // namespace anyshape::python
