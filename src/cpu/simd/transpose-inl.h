// Transposing 32-bit elements.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_TRANSPOSE_INL_H
#undef ANYSHAPE_CPU_SIMD_TRANSPOSE_INL_H
#else
#define ANYSHAPE_CPU_SIMD_TRANSPOSE_INL_H
#endif

#include <cstring>

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// A vector whose blocks of four lanes come from places `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + hn::MaxLanes(D()) / 8 * stride, stride),
                       load_blocks(half, from, stride));
  }
}

/// Writes 4 rows of kLanes. Loading in blocks leaves only shuffles that stay inside a block.
HWY_INLINE void transpose_block(float* to, int64_t to_stride, const float* from, int64_t stride) {
  const Vec a = load_blocks(kFloats, from, 4 * stride);
  const Vec b = load_blocks(kFloats, from + stride, 4 * stride);
  const Vec c = load_blocks(kFloats, from + 2 * stride, 4 * stride);
  const Vec d = load_blocks(kFloats, from + 3 * stride, 4 * stride);
  const Vec ac_low = hn::InterleaveLower(kFloats, a, c);
  const Vec bd_low = hn::InterleaveLower(kFloats, b, d);
  const Vec ac_high = hn::InterleaveUpper(kFloats, a, c);
  const Vec bd_high = hn::InterleaveUpper(kFloats, b, d);
  store(hn::InterleaveLower(kFloats, ac_low, bd_low), to);
  store(hn::InterleaveUpper(kFloats, ac_low, bd_low), to + to_stride);
  store(hn::InterleaveLower(kFloats, ac_high, bd_high), to + 2 * to_stride);
  store(hn::InterleaveUpper(kFloats, ac_high, bd_high), to + 3 * to_stride);
}
#endif

inline void transpose(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                      int64_t rows, int64_t columns) {
  int64_t whole_rows = 0;
  int64_t whole_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  whole_rows = rows / 4 * 4;
  whole_columns = columns / kLanes * kLanes;
  for (int64_t j = 0; j < whole_columns; j += kLanes) {
    for (int64_t i = 0; i < whole_rows; i += 4)
      transpose_block(to + i * to_stride + j, to_stride, from + j * from_stride + i, from_stride);
  }
#endif
  for (int64_t j = whole_rows == rows ? whole_columns : 0; j < columns; ++j) {
    for (int64_t i = j < whole_columns ? whole_rows : 0; i < rows; ++i)
      std::memcpy(to + i * to_stride + j, from + j * from_stride + i, sizeof(float));
  }
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
