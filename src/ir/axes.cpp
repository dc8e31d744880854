#include "ir/axes.h"

#include <algorithm>

#include "base/error.h"

namespace anyshape {

int64_t to_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    fail("Its axis must be in [{}, {}], but is {}.", -rank, rank - 1, axis);
  return axis < 0 ? axis + rank : axis;
}

Axes to_axes(Axes axes, int64_t rank) {
  for (int64_t& axis : axes) axis = to_axis(axis, rank);
  for (const int64_t axis : axes) {
    if (std::ranges::count(axes, axis) > 1) fail("It names axis {} twice.", axis);
  }
  return axes;
}

Axes axes_between(int64_t begin, int64_t end) {
  Axes axes;
  for (int64_t axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace anyshape
