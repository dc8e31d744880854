// The bits of the narrow types. An element takes a byte, of which it uses the low bits.
#pragma once

#include <array>
#include <cstddef>

#include "base/dtype.h"

namespace anyshape {

/// The value of each byte.
const std::array<float, 256>& narrow_values(DType dtype);

/// Converts as ml_dtypes does. Integers, which must fit int8, wrap around. Floats round to nearest
/// and overflow to infinity, or else to NaN, or else to the largest value.
std::byte encode_narrow(DType dtype, double value);

/// The largest finite value of a narrow float type.
double largest_narrow(DType dtype);

}  // namespace anyshape
