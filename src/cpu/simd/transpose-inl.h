// Transposing elements of any size.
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

/// Elements in 128 bits, within which shuffles are cheap.
template <class T>
constexpr int kBlockLanes = 16 / sizeof(T);

#if HWY_TARGET != HWY_SCALAR
/// A vector whose blocks come from places `stride` apart.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* from, int64_t stride) {
  constexpr int64_t kBlocks = hn::MaxLanes(D()) / kBlockLanes<T>;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + kBlocks / 2 * stride, stride),
                       load_blocks(half, from, stride));
  }
}

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

/// Writes one vector to each of kBlockLanes rows. Loading in blocks leaves only shuffles that stay
/// inside a block.
template <class D, class T>
HWY_INLINE void transpose_block(D d, T* to, int64_t to_stride, const T* from, int64_t stride) {
  constexpr int kRows = kBlockLanes<T>;
  hn::Vec<D> rows[kRows];
#pragma GCC unroll 16
  for (int i = 0; i < kRows; ++i) rows[i] = load_blocks(d, from + i * stride, kRows * stride);
#pragma GCC unroll 4
  for (int done = 1; done < kRows; done *= 2) {
    hn::Vec<D> mixed[kRows];
#pragma GCC unroll 8
    for (int i = 0; i < kRows / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kRows / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kRows / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows; ++i) hn::StoreU(rows[i], d, to + i * to_stride);
}

// NOLINTEND(modernize-avoid-c-arrays)

/// Takes at least kBlockLanes rows and columns. The last blocks overlap those before them.
template <class D, class T>
void transpose_blocks(D d, T* to, int64_t to_stride, const T* from, int64_t from_stride,
                      int64_t rows, int64_t columns) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  if constexpr (kWidth > kBlockLanes<T>) {
    if (columns < kWidth)
      return transpose_blocks(hn::Half<D>(), to, to_stride, from, from_stride, rows, columns);
  }
  for (int64_t column = 0; column < columns; column += kWidth) {
    const int64_t j = std::min(column, columns - kWidth);
    for (int64_t row = 0; row < rows; row += kBlockLanes<T>) {
      const int64_t i = std::min(row, rows - kBlockLanes<T>);
      transpose_block(d, to + i * to_stride + j, to_stride, from + j * from_stride + i,
                      from_stride);
    }
  }
}
#endif

template <class T>
void transpose(T* to, int64_t to_stride, const T* from, int64_t from_stride, int64_t rows,
               int64_t columns) {
#if HWY_TARGET != HWY_SCALAR
  if (rows >= kBlockLanes<T> && columns >= kBlockLanes<T>)
    return transpose_blocks(Whole<T>(), to, to_stride, from, from_stride, rows, columns);
#endif
  // The longer loop goes inside.
  const bool by_row = columns > rows;
  for (int64_t outer = 0; outer < (by_row ? rows : columns); ++outer) {
    for (int64_t inner = 0; inner < (by_row ? columns : rows); ++inner) {
      const int64_t i = by_row ? outer : inner;
      const int64_t j = by_row ? inner : outer;
      std::memcpy(to + i * to_stride + j, from + j * from_stride + i, sizeof(T));
    }
  }
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
