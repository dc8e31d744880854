#pragma once

#include "ir/functions.h"

namespace anyshape {

/// The loop for a cast from or to a narrow type. All such casts share one that goes through a wide
/// type.
ElementLoop narrow_cast_loop(DType from, DType to);

}  // namespace anyshape
