// The micro-kernel that matmul and attention share.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_PRODUCT_INL_H
#undef ANYSHAPE_CPU_SIMD_PRODUCT_INL_H
#else
#define ANYSHAPE_CPU_SIMD_PRODUCT_INL_H
#endif

#include <utility>

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

/// With Product::kRows, this fills all but a few of 32 or 16 registers with sums.
constexpr int kMaxVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// Memory to fetch into the second-level cache, one step for each step along the depth.
struct Fetch {
  const char* from;
  int64_t step;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

/// Computes kRows by kVectors of the product, from this row and column on.
template <int kRows, int kVectors>
void multiply_block(const Product& p, int64_t row, int64_t column, Fetch fetch) {
  const float* a[kRows];
  const float* b[kVectors];
  Vec sums[kRows][kVectors];
  float* c = p.c + row * p.c_row_stride + column;
  const int64_t c_row_stride = p.c_row_stride;
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    const int64_t at = column + v * kLanes;
    b[v] = p.panels + at / kMaxLanes * p.panel_stride + at % kMaxLanes;
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    a[r] = p.a + p.a_rows[row + r];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) sums[r][v] = all(0);
  }
  const int64_t b_step = p.panel_row_stride;
  const int64_t a_step = p.a_depth_stride;
  int64_t b_at = 0;
  for (int64_t a_at : p.a_runs) {
    for (const int64_t end = b_at + p.depth * b_step; b_at != end;
         b_at += b_step, a_at += a_step, fetch.from += fetch.step) {
      __builtin_prefetch(fetch.from, 0, 2);
      Vec right[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) right[v] = load(b[v] + b_at);
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const Vec left = all(a[r][a_at]);
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
      }
    }
  }
  const bool accumulate = p.accumulate;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      float* to = c + r * c_row_stride + v * kLanes;
      store(accumulate ? sums[r][v] + load(to) : sums[r][v], to);
    }
  }
}

inline double burn(int64_t rounds) {
  constexpr int kChains = Product::kRows * kMaxVectors;
  Vec sums[kChains];
  const Vec factor = all(1 / static_cast<float>(rounds + 1));
#pragma GCC unroll 32
  for (int i = 0; i < kChains; ++i) sums[i] = all(static_cast<float>(i));
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 32
    for (Vec& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  Vec total = all(0);
#pragma GCC unroll 32
  for (const Vec& sum : sums) total = total + sum;
  // Depending on the sums keeps the compiler from dropping them.
  return sum_of(total) >= 0 ? 2.0 * kChains * kLanes * static_cast<double>(rounds) : 0;
}

// NOLINTEND(modernize-avoid-c-arrays)

template <int... kIndex>
constexpr auto list_blocks(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiply_block<kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1>...};
}

inline void multiply(const Product& p) {
  static constexpr auto kBlocks =
      list_blocks(std::make_integer_sequence<int, Product::kRows * kMaxVectors>());
  constexpr int64_t kWidth = kMaxVectors * kLanes;
  if (p.rows == 0 || p.columns == 0) return;
  // Rows are dealt out evenly, because a last block of one or two would leave the CPU waiting.
  const int64_t row_blocks = (p.rows + Product::kRows - 1) / Product::kRows;
  const int64_t short_rows = p.rows / row_blocks;
  const int64_t long_blocks = p.rows % row_blocks;

  // The blocks take turns to fetch the next panels, so that memory works all the while.
  const int64_t panels = (p.columns + kMaxLanes - 1) / kMaxLanes;
  const int64_t turns =
      std::clamp<int64_t>(row_blocks * ((p.columns + kWidth - 1) / kWidth) / panels, 1, 16);
  const int64_t fetch_step = (kMaxLanes * int64_t{sizeof(float)} + turns - 1) / turns;
  int64_t panel = p.next_panels != nullptr ? 0 : panels;
  int64_t turn = 0;

  for (int64_t column = 0; column < p.columns; column += kWidth) {
    const int64_t vectors =
        std::min<int64_t>(kMaxVectors, (p.columns - column + kLanes - 1) / kLanes);
    for (int64_t block = 0, row = 0; block < row_blocks; ++block) {
      Fetch fetch{reinterpret_cast<const char*>(&p), 0};
      if (panel < panels) {
        fetch = {reinterpret_cast<const char*>(p.next_panels + panel * p.panel_stride) +
                     turn * fetch_step * p.depth * std::ssize(p.a_runs),
                 fetch_step};
        if (++turn == turns) turn = 0, ++panel;
      }
      const int64_t rows = short_rows + (block < long_blocks ? 1 : 0);
      kBlocks[(rows - 1) * kMaxVectors + vectors - 1](p, row, column, fetch);
      row += rows;
    }
  }
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
