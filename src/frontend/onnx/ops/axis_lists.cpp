#include "frontend/onnx/ops/axis_lists.h"

#include "base/error.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

/// How many of the axes before this one are not listed.
Int count_unlisted_before(int64_t axis, const Shape& axes) {
  Int count = axis;
  for (const Int& listed : axes) count = count - select(listed < axis, 1, 0);
  return count;
}

}  // namespace

Int for_axis(Builder& b, int64_t axis, const Shape& axes, const Shape& values,
             const Int& fallback) {
  Int value = fallback;
  for (size_t i = 0; i < axes.size(); ++i) value = select(axes[i] == axis, values[i], value);
  return value.kind() == sym::Kind::select ? b.shorten(value) : value;
}

sym::Bool is_listed(int64_t axis, const Shape& axes) {
  sym::Bool listed = false;
  for (const Int& entry : axes) listed = listed || entry == axis;
  return listed;
}

Shape without_axes(Builder& b, const Shape& shape, const Shape& axes) {
  if (axes.size() > shape.size()) fail("It names more axes than there are.");
  Shape places;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    places.push_back(select(is_listed(axis, axes), -1, count_unlisted_before(axis, axes)));
  Shape result;
  for (int64_t place = 0; place < std::ssize(shape) - std::ssize(axes); ++place)
    result.push_back(for_axis(b, place, places, shape, 0));
  return result;
}

Shape with_unit_axes(Builder& b, const Shape& shape, const Shape& axes) {
  Shape result;
  for (int64_t axis = 0; axis < std::ssize(shape) + std::ssize(axes); ++axis) {
    Int size = 1;
    for (int64_t source = 0; source < std::ssize(shape); ++source) {
      size = select(!is_listed(axis, axes) && count_unlisted_before(axis, axes) == source,
                    shape[source], size);
    }
    result.push_back(b.shorten(size));
  }
  return result;
}

}  // namespace anyshape::onnx
