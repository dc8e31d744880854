// Several elementwise operations in one pass, with the running value in registers.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_CHAIN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_CHAIN_INL_H
#undef ANYSHAPE_CPU_SIMD_CHAIN_INL_H
#else
#define ANYSHAPE_CPU_SIMD_CHAIN_INL_H
#endif

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

/// kRows by kVectors of a tile. With kIsPartial, its one vector has only `count` elements.
template <int kRows, int kVectors, bool kIsPartial>
struct Patch {
  static constexpr int kCount = kRows * kVectors;
  int64_t row;
  int64_t column;
  int64_t count;

  HWY_INLINE Vec read(const Tile& tile, int i) const {
    const int64_t step = tile.is_splat ? 0 : 1;
    const float* from = tile.row<float>(row) + column * step + i % kVectors * kLanes * step;
    from = reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(from) +
                                          i / kVectors * tile.row_stride);
    return kIsPartial ? load_first(from, count) : load(from);
  }

  template <Vec (*kFunction)(Vec, Vec)>
  HWY_INLINE void combine(Vec* values, const Tile& operand) const {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) values[i] = kFunction(values[i], read(operand, i));
  }

  HWY_INLINE void run(const Tile& result, const Tile* x, std::span<const Link> links) const {
    Vec values[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) values[i] = read(*x, i);
    for (const Link link : links) {
      ++x;
      if (link == Link::add_product) {
#pragma GCC unroll 8
        for (int i = 0; i < kCount; ++i) values[i] = values[i] + read(x[0], i) * read(x[1], i);
        ++x;
      } else if (link == Link::add) {
        combine<plus>(values, *x);
      } else if (link == Link::mul) {
        combine<times>(values, *x);
      } else if (link == Link::max) {
        combine<maximum>(values, *x);
      } else if (link == Link::min) {
        combine<minimum>(values, *x);
      } else {
        combine<minus>(values, *x);
      }
    }
    const Tile out = result;
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      float* to = out.row<float>(row + i / kVectors) + column + i % kVectors * kLanes;
      kIsPartial ? store_first(values[i], to, count) : store(values[i], to);
    }
  }
};

// NOLINTEND(modernize-avoid-c-arrays)

template <int kRows, int kVectors>
void chain_rows(const Tile& result, const Tile* x, std::span<const Link> links, int64_t row,
                int64_t columns) {
  int64_t at = 0;
  for (; at + kVectors * kLanes <= columns; at += kVectors * kLanes)
    Patch<kRows, kVectors, false>{row, at, 0}.run(result, x, links);
  for (; at + kLanes <= columns; at += kLanes)
    Patch<kRows, 1, false>{row, at, 0}.run(result, x, links);
  if (at < columns) Patch<kRows, 1, true>{row, at, columns - at}.run(result, x, links);
}

inline void chain(const Tile& result, const Tile* operands, std::span<const Link> links,
                  int64_t rows, int64_t columns) {
  int64_t row = 0;
  for (; columns < 16 * kLanes && row + 4 <= rows; row += 4)
    chain_rows<4, 2>(result, operands, links, row, columns);
  for (; row < rows; ++row) chain_rows<1, 8>(result, operands, links, row, columns);
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
