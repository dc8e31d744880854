#pragma once

#include <nanobind/nanobind.h>

namespace anyshape::python {

/// A number that changes when a PyTorch tensor is replaced, moved or updated in place.
///
/// PyTorch counts updates, but not those made through `.data` or NumPy. To see these too, it also
/// covers the elements: all of a small tensor's, and evenly spaced samples of a large one's.
uint64_t fingerprint(nanobind::handle tensor);

}  // namespace anyshape::python
