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

  /// An operand's part of the patch.
  template <Form kForm>
  struct Reader {
    const float* first;
    int64_t stride;
    int64_t count;

    HWY_INLINE Reader(const Patch& patch, const Tile& tile)
        : first(tile.row<float>(kForm == Form::one_row ? 0 : patch.row) +
                (kForm == Form::splat ? 0 : patch.column)),
          stride(kForm == Form::one_row ? 0 : tile.row_stride),
          count(patch.count) {
      // GCC would otherwise work out every address ahead of the branches, and run out of registers.
      asm volatile("" : "+r"(first));
    }

    HWY_INLINE Vec operator[](int i) const {
      const auto* from = reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(first) +
                                                        i / kVectors * stride);
      if (kForm == Form::splat) return load(from);
      return kIsPartial ? load_first(from, count) : load(from + i % kVectors * kLanes);
    }
  };

  template <Vec (*kFunction)(Vec, Vec), Form kForm>
  HWY_INLINE void combine_with(Vec* values, const Tile& operand) const {
    const Reader<kForm> x(*this, operand);
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) values[i] = kFunction(values[i], x[i]);
  }

  template <Vec (*kFunction)(Vec, Vec)>
  HWY_INLINE void combine(Vec* values, const Tile& x) const {
    x.is_splat ? combine_with<kFunction, Form::splat>(values, x)
               : combine_with<kFunction, Form::dense>(values, x);
  }

  template <Form kFirst, Form kSecond>
  HWY_INLINE void add_product_of(Vec* values, const Tile& first, const Tile& second) const {
    const Reader<kFirst> a(*this, first);
    const Reader<kSecond> b(*this, second);
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) values[i] = values[i] + a[i] * b[i];
  }

  HWY_INLINE void add_product(Vec* values, const Tile& a, const Tile& b) const {
    if (HWY_UNLIKELY(a.is_splat)) {
      return b.is_splat ? add_product_of<Form::splat, Form::splat>(values, a, b)
                        : add_product_of<Form::splat, Form::dense>(values, a, b);
    }
    if (b.is_splat) return add_product_of<Form::dense, Form::splat>(values, a, b);
    if (kRows > 1 && b.row_stride == 0)
      return add_product_of<Form::dense, Form::one_row>(values, a, b);
    add_product_of<Form::dense, Form::dense>(values, a, b);
  }

  static HWY_INLINE Vec replaced(Vec /*a*/, Vec b) { return b; }

  HWY_INLINE void run(const Tile& result, const Tile* x, std::span<const Link> links) const {
    Vec values[kCount] = {};
    combine<replaced>(values, *x);
    for (const Link link : links) {
      ++x;
      if (link == Link::add_product) {
        add_product(values, x[0], x[1]);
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
