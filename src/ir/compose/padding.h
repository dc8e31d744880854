#pragma once

#include "ir/builder.h"

namespace anyshape {

enum class PadMode : uint8_t { constant, edge, reflect, wrap };

/// Pads one axis. A negative amount crops. `fill` is a scalar, for the constant mode.
Value* pad(Builder& b, Value* x, int64_t axis, const sym::Int& before, const sym::Int& after,
           PadMode mode, Value* fill = nullptr);

}  // namespace anyshape
