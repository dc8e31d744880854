// Tensors of other libraries, through DLPack.
#pragma once

#include <nanobind/nanobind.h>

#include "anyshape/engine.h"

namespace anyshape::python {

/// Someone else's elements in CPU memory.
struct ForeignView {
  DType dtype;
  std::byte* data;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // Empty if they are dense.
  std::shared_ptr<void> owner;   // Must be destroyed with the GIL held.
};

/// Nothing if the value has no DLPack interface. Throws Error for a tensor that no engine can read.
std::optional<ForeignView> view_foreign(nanobind::handle value, std::string_view name);

/// An object of `type`, such as torch.Tensor, that owns the tensor's elements.
nanobind::object to_foreign(Tensor tensor, nanobind::handle type);

}  // namespace anyshape::python
