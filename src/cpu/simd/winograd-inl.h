// The transforms of a tile's inputs and products. See ir/winograd.h.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_WINOGRAD_INL_H
#undef ANYSHAPE_CPU_SIMD_WINOGRAD_INL_H
#else
#define ANYSHAPE_CPU_SIMD_WINOGRAD_INL_H
#endif

#include "cpu/simd/math-inl.h"
#include "ir/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

using winograd::kFar;
using winograd::kNear;
using winograd::kSide;

/// Six inputs to six points, which are stored `stride` apart.
HWY_INLINE void evaluate_points(const Vec* d, float* to, int64_t stride) {
  const Vec near2 = all(kNear * kNear);
  const Vec far2 = all(kFar * kFar);
  const Vec near_even = hn::NegMulAdd(far2, d[2], d[4]);
  const Vec near_odd = hn::NegMulAdd(far2, d[1], d[3]);
  const Vec far_even = hn::NegMulAdd(near2, d[2], d[4]);
  const Vec far_odd = hn::NegMulAdd(near2, d[1], d[3]);
  store(hn::NegMulAdd(near2, hn::NegMulAdd(far2, d[0], d[2]), near_even), to);
  store(hn::MulAdd(all(kNear), near_odd, near_even), to + stride);
  store(hn::NegMulAdd(all(kNear), near_odd, near_even), to + 2 * stride);
  store(hn::MulAdd(all(kFar), far_odd, far_even), to + 3 * stride);
  store(hn::NegMulAdd(all(kFar), far_odd, far_even), to + 4 * stride);
  store(hn::NegMulAdd(near2, near_odd, hn::NegMulAdd(far2, d[3], d[5])), to + 5 * stride);
}

/// Six points to four outputs. Returns 0 if those are finite, and else NaN.
HWY_INLINE Vec interpolate_points(const float* from, int64_t from_stride, float* to,
                                  int64_t stride) {
  const auto m = [&](int64_t i) HWY_ATTR { return load(from + i * from_stride); };
  const Vec near_sum = m(1) + m(2);
  const Vec near_gap = (m(1) - m(2)) * all(kNear);
  const Vec far_sum = m(3) + m(4);
  const Vec far_gap = (m(3) - m(4)) * all(kFar);
  const Vec y[]{
      m(0) + near_sum + far_sum, near_gap + far_gap,
      hn::MulAdd(all(kNear * kNear), near_sum, all(kFar * kFar) * far_sum),
      hn::MulAdd(all(kNear * kNear), near_gap, hn::MulAdd(all(kFar * kFar), far_gap, m(5)))};
#pragma GCC unroll 4
  for (int i = 0; i < winograd::kStep; ++i) store(y[i], to + i * stride);
  return ((y[0] + y[1]) + (y[2] + y[3])) * all(0);
}

inline void to_winograd(float* to, int64_t stride, const float* const* pixels, int64_t channels) {
  HWY_ALIGN float half[kSide * kSide * kLanes];
  for (int64_t at = 0; at < channels; at += kLanes) {
    Vec d[kSide];
    for (int64_t i = 0; i < kSide; ++i) {
#pragma GCC unroll 6
      for (int64_t j = 0; j < kSide; ++j) d[j] = load(pixels[i * kSide + j] + at);
      evaluate_points(d, half + i * kLanes, kSide * kLanes);
    }
    for (int64_t j = 0; j < kSide; ++j) {
#pragma GCC unroll 6
      for (int64_t i = 0; i < kSide; ++i) d[i] = load(half + (j * kSide + i) * kLanes);
      evaluate_points(d, to + j * stride + at, kSide * stride);
    }
  }
}

inline bool from_winograd(float* to, int64_t row_stride, int64_t pixel_stride, const float* from,
                          int64_t stride, int64_t channels) {
  HWY_ALIGN float half[winograd::kStep * kSide * kLanes];
  Vec zero = all(0);
  for (int64_t at = 0; at < channels; at += kLanes) {
    for (int64_t j = 0; j < kSide; ++j)
      interpolate_points(from + j * stride + at, kSide * stride, half + j * kLanes, kSide * kLanes);
    for (int64_t i = 0; i < winograd::kStep; ++i)
      zero = zero + interpolate_points(half + i * kSide * kLanes, kLanes, to + i * row_stride + at,
                                       pixel_stride);
  }
  return hn::AllFalse(kFloats, hn::IsNaN(zero));
}

// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
