#pragma once

#include "ir/builder.h"

namespace anyshape {

/// The determinant of each matrix in the last two axes, by elimination in float64.
Value* determinant(Builder& b, Value* x);

}  // namespace anyshape
