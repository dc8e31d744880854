#pragma once

#include <optional>

#include "ir/ops/layout.h"

namespace anyshape {

/// Where the elements of a value lie in a buffer. Strides and the offset count elements.
struct Layout {
  size_t buffer = 0;
  Type type;
  Shape strides;
  sym::Int offset = 0;

  static Layout dense(size_t buffer, const Type& type);

  /// Whether it starts the buffer, in row-major order with no gaps.
  bool is_dense() const;
  Layout viewed(const View& view, const sym::Facts& facts) const;
  /// Nothing, if no strides can express it.
  std::optional<Layout> reshaped(const Shape& shape, const sym::Facts& facts) const;
};

}  // namespace anyshape
