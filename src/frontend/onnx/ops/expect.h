#pragma once

#include <fmt/format.h>

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

/// Messages call the operand `what`.
inline Value* expect_rank(Value* x, int64_t rank, std::string_view what) {
  if (x->rank() != rank) fail("It needs {} with {} axes, but got {}.", what, rank, x->rank());
  return x;
}

/// Requires each of these sizes, where a reshape would check only their product.
inline Value* expect_shape(Builder& b, Value* x, const Shape& shape, std::string_view what) {
  expect_rank(x, std::ssize(shape), what);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    b.require(x->dim(axis) == shape[axis],
              fmt::format("needs a size of {{}} along axis {} of its {}, but got {{}}", axis, what),
              {shape[axis], x->dim(axis)});
  }
  return b.reinterpret(x, shape);
}

}  // namespace anyshape::onnx
