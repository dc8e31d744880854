// Discrete Fourier transforms along the last axis, of any length.
#pragma once

#include "ir/builder.h"

namespace anyshape {

/// Two float tensors of one shape.
struct Signal {
  Value* real;
  Value* imaginary = nullptr;  // Null stands for zeros.
};

// Each cuts or pads the last axis to `length`, and adds an axis for the parts of its results. They
// are float32 or float64, and no narrower than the signal.

/// The first `bins` frequencies, as [..., bins, 2].
Value* fourier(Builder& b, Signal x, const sym::Int& length, const sym::Int& bins);
/// [..., length, 2]
Value* inverse_fourier(Builder& b, Signal x, const sym::Int& length);
/// The real signal [..., length, 1] whose first length / 2 + 1 frequencies these are.
Value* inverse_real_fourier(Builder& b, Signal x, const sym::Int& length);

}  // namespace anyshape
