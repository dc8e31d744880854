// Winograd's F(4x4, 3x3), which convolves with a quarter of the products.
#pragma once

#include <cstdint>

namespace anyshape::winograd {

/// A tile of kSide by kSide inputs gives kStep by kStep outputs.
constexpr int64_t kStep = 4;
constexpr int64_t kSide = 6;
constexpr int64_t kPoints = kSide * kSide;

/// Polynomials are evaluated at 0, +-kNear, +-kFar and infinity, in this order. These two round
/// several times less than the usual 1 and 2.
constexpr float kNear = 0.625F;
constexpr float kFar = 1.5F;

/// From one of Linear's panels with a depth of [3, 3, channels] to one of [kSide, kSide, channels].
void transform_panel(float* to, const float* from, int64_t channels);

}  // namespace anyshape::winograd
