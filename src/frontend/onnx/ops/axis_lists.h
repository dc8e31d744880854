// Lists of axes whose entries are sizes, because a model may give them on each call. Where they are
// constants, all of this folds away.
#pragma once

#include "ir/builder.h"

namespace anyshape::onnx {

/// values[i] if axes[i] is this axis, and else the fallback.
sym::Int for_axis(Builder& b, int64_t axis, const Shape& axes, const Shape& values,
                  const sym::Int& fallback);
sym::Bool is_listed(int64_t axis, const Shape& axes);

/// The shape without these axes, or with axes of size 1 at these places of the result.
Shape without_axes(Builder& b, const Shape& shape, const Shape& axes);
Shape with_unit_axes(Builder& b, const Shape& shape, const Shape& axes);

}  // namespace anyshape::onnx
