// The micro-kernel for Packing::integer_blocks, whose sums are integers within a block.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_BLOCKS_INL_H
#undef ANYSHAPE_CPU_SIMD_BLOCKS_INL_H
#else
#define ANYSHAPE_CPU_SIMD_BLOCKS_INL_H
#endif

#include "cpu/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

/// It takes the whole depth at once. The totals stay in `c`, since the sums need the registers.
template <class Dot, int kRows, int kVectors>
void multiply_scaled_blocks(const Product& p, int64_t row, int64_t column, Fetch /*fetch*/) {
  constexpr int64_t kWord = sizeof(float);
  const int64_t groups = int64_t{1} << p.b.block_shift;
  const std::byte* ahead[kVectors];
  float* c = p.c + row * p.c_row_stride + column;
  const int64_t c_row_stride = p.c_row_stride;
  const std::byte* a[kRows];
  Strip<Plain> b[kVectors];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    b[v] = Strip<Plain>::at(p.b, column + v * kLanes);
    ahead[v] = upcoming_panel(p, column + v * kLanes);
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    a[r] = p.a + p.a_rows[row + r];
    std::fill_n(c + r * c_row_stride, kVectors * kLanes, 0.0F);
  }
  for (int64_t a_at = 0, b_at = 0, block = 0; a_at < p.depth * kWord;
       a_at += 2 * kWord, block += 2 * kMaxLanes) {
    Words sums[kRows][kVectors];
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = all_words(0);
    for (int64_t group = 0; group < groups; ++group, a_at += 2 * kWord, b_at += Panels::kRowBytes) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        __builtin_prefetch(ahead[v] + b_at, 0, 2);
        const Words both = load_words(b[v].groups + b_at);
        // Here the weights are the unsigned side.
        const auto low = Dot::left(both & all_words(0x0f0f0f0f));
        const auto high = Dot::left(hn::ShiftRight<4>(both) & all_words(0x0f0f0f0f));
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          sums[r][v] = Dot::step(low, Dot::right(spread_word(a[r] + a_at)), sums[r][v]);
          sums[r][v] = Dot::step(high, Dot::right(spread_word(a[r] + a_at + kWord)), sums[r][v]);
        }
      }
    }
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const float* parameters = reinterpret_cast<const float*>(b[v].parameters) + block + b[v].lane;
      const Vec scale = load(parameters);
      const Vec offset = load(parameters + kMaxLanes);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        float* to = c + r * c_row_stride + v * kLanes;
        const Vec part = hn::MulAdd(hn::ConvertTo(kFloats, sums[r][v]), scale,
                                    offset * as_floats(spread_word(a[r] + a_at + kWord)));
        store(hn::MulAdd(part, as_floats(spread_word(a[r] + a_at)), load(to)), to);
      }
    }
  }
}

// NOLINTEND(modernize-avoid-c-arrays)

template <class Dot, int... kIndex>
constexpr auto list_scaled_blocks(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      multiply_scaled_blocks<Dot, kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1>...};
}

template <class Dot>
void multiply_integer_blocks(const Product& p) {
  // The rest of the registers hold the left side's words.
  constexpr int kRows = kMaxVectors == 4 ? 4 : 3;
  static constexpr auto kBlocks =
      list_scaled_blocks<Dot>(std::make_integer_sequence<int, kRows * kMaxVectors>());
  multiply_in_blocks(p, kBlocks, 1);
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
