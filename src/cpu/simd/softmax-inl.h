// Softmax along rows.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_SOFTMAX_INL_H
#undef ANYSHAPE_CPU_SIMD_SOFTMAX_INL_H
#else
#define ANYSHAPE_CPU_SIMD_SOFTMAX_INL_H
#endif

#include "cpu/simd/math-inl.h"
#include "cpu/simd/rows-inl.h"
#include "cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

/// Writes exp(x - largest), and returns the sum.
HWY_INLINE float exponentiate(float* y, const float* x, int64_t count, Vec largest) {
  Vec total = all(0);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Vec term = exp_of_negative(load(x + i) - largest);
    store(term, y + i);
    total = total + term;
  }
  if (i < count) {
    const Vec term = exp_of_negative(load_first(x + i, count - i, all(-INFINITY)) - largest);
    store_first(term, y + i, count - i);
    total = total + term;
  }
  return sum_of(total);
}

/// May lose a NaN, which does no harm where exp() sees it again.
HWY_INLINE Vec quick_maximum(Vec a, Vec b) { return hn::Max(a, b); }

inline void softmax(const Tile& result, const Tile& x, int64_t rows, int64_t columns,
                    bool nan_to_zero, bool masked_to_zero, RowFactor* factors) {
  for (int64_t first = 0; first < rows; first += kRowsTogether) {
    const int64_t count = std::min(kRowsTogether, rows - first);
    std::array<float, kRowsTogether> largest{};
    std::array<double, kRowsTogether> total{};
    for (int64_t i = 0; i < count; ++i) {
      const Vec lanes = fold_lanes<quick_maximum>(x.row<float>(first + i), columns, all(-INFINITY),
                                                  all(-INFINITY), Unchanged());
      largest[i] = hn::GetLane(hn::MaxOfLanes(kFloats, lanes));
      // The total is then 0, unless the row holds a NaN.
      if (masked_to_zero && largest[i] == -INFINITY) largest[i] = 0;
    }
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t at = 0; at < columns; at += kSumBlock) {
        total[i] += exponentiate(result.row<float>(first + i) + at, x.row<float>(first + i) + at,
                                 std::min(kSumBlock, columns - at), all(largest[i]));
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      float* y = result.row<float>(first + i);
      const bool is_zero = total[i] == 0 || (nan_to_zero && std::isnan(total[i]));
      if (is_zero) std::fill_n(y, columns, 0.0F);
      const float scale = is_zero ? 0 : 1 / static_cast<float>(total[i]);
      if (factors == nullptr) {
        rescale(y, y, columns, all(0), all(scale));
      } else {
        factors[first + i] = {scale, largest[i]};
      }
    }
  }
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
