// Lists of axes as frameworks give them. A mistake throws Error.
#pragma once

#include <cstdint>
#include <vector>

namespace anyshape {

using Axes = std::vector<int64_t>;

/// Checks an axis that may count from the end, and makes it non-negative.
int64_t to_axis(int64_t axis, int64_t rank);
/// The same for a list, in which no axis may repeat.
Axes to_axes(Axes axes, int64_t rank);

/// begin, ..., end - 1
Axes axes_between(int64_t begin, int64_t end);
inline Axes all_axes(int64_t rank) { return axes_between(0, rank); }

}  // namespace anyshape
