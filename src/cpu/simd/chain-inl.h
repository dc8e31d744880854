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

/// How an operand repeats over a patch. What repeats is loaded once.
enum class Form : uint8_t { dense, one_row, splat };

/// kRows by kVectors of a tile. With kIsPartial, its one vector has only `count` elements.
template <int kRows, int kVectors, bool kIsPartial>
struct Patch {
  static constexpr int kCount = kRows * kVectors;
  int64_t row;
  int64_t column;
  int64_t count;

  template <Form kForm>
  HWY_INLINE Vec read(const Tile& tile, int i) const {
    const std::byte* first = tile.row(kForm == Form::one_row ? 0 : row);
    if (kForm != Form::splat) first += column * sizeof(float);
    if (kForm != Form::one_row) first += i / kVectors * tile.row_stride;
    const auto* from = reinterpret_cast<const float*>(first);
    if (kForm == Form::splat) return load(from);
    return kIsPartial ? load_first(from, count) : load(from + i % kVectors * kLanes);
  }

  template <Vec (*kFunction)(Vec, Vec)>
  HWY_INLINE void combine(Vec* values, const Tile& x) const {
    if (x.is_splat) {
#pragma GCC unroll 16
      for (int i = 0; i < kCount; ++i) values[i] = kFunction(values[i], read<Form::splat>(x, i));
    } else {
#pragma GCC unroll 16
      for (int i = 0; i < kCount; ++i) values[i] = kFunction(values[i], read<Form::dense>(x, i));
    }
  }

  template <Form kFirst, Form kSecond>
  HWY_INLINE void add_product_of(Vec* values, const Tile& a, const Tile& b) const {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i)
      values[i] = values[i] + read<kFirst>(a, i) * read<kSecond>(b, i);
  }

  HWY_INLINE void add_product(Vec* values, const Tile* x) const {
    const Tile& a = x[x[0].is_splat ? 1 : 0];
    const Tile& b = x[x[0].is_splat ? 0 : 1];
    if (a.is_splat) return add_product_of<Form::splat, Form::splat>(values, a, b);
    if (b.is_splat) return add_product_of<Form::dense, Form::splat>(values, a, b);
    if (kRows > 1 && b.row_stride == 0)
      return add_product_of<Form::dense, Form::one_row>(values, a, b);
    add_product_of<Form::dense, Form::dense>(values, a, b);
  }

  static HWY_INLINE Vec second(Vec /*a*/, Vec b) { return b; }

  HWY_INLINE void run(const Tile& result, const Tile* x, std::span<const Link> links) const {
    Vec values[kCount] = {};
    combine<second>(values, *x);
    for (const Link link : links) {
      ++x;
      if (link == Link::add_product) {
        add_product(values, x++);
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
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) {
      float* to = out.row<float>(row + i / kVectors) + column + i % kVectors * kLanes;
      kIsPartial ? store_first(values[i], to, count) : store(values[i], to);
    }
  }
};

// NOLINTEND(modernize-avoid-c-arrays)

/// Covers the columns from `at` on, with ever narrower patches.
template <int kRows, int kVectors>
HWY_INLINE void chain_rows(const Tile& result, const Tile* x, std::span<const Link> links,
                           int64_t row, int64_t at, int64_t columns) {
  for (; at + kVectors * kLanes <= columns; at += kVectors * kLanes)
    Patch<kRows, kVectors, false>{row, at, 0}.run(result, x, links);
  if constexpr (kVectors > 1) {
    if (at < columns) chain_rows<kRows, kVectors / 2>(result, x, links, row, at, columns);
  } else if (at < columns) {
    Patch<kRows, 1, true>{row, at, columns - at}.run(result, x, links);
  }
}

inline void chain(const Tile& result, const Tile* operands, std::span<const Link> links,
                  int64_t rows, int64_t columns) {
  // A patch takes half of the registers.
  constexpr int kVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4)
    chain_rows<4, kVectors>(result, operands, links, row, 0, columns);
  for (; row < rows; ++row) chain_rows<1, 8>(result, operands, links, row, 0, columns);
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
