// The micro-kernel that all matmuls and attention share.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_PRODUCT_INL_H
#undef ANYSHAPE_CPU_SIMD_PRODUCT_INL_H
#else
#define ANYSHAPE_CPU_SIMD_PRODUCT_INL_H
#endif

#include <utility>

#include "cpu/simd/decoders-inl.h"
#include "cpu/simd/finish-inl.h"
#include "cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

/// With Product::kRows, this fills all but a few of 32 or 16 registers with sums.
constexpr int kMaxVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// Memory to fetch into the second-level cache, one step for each group along the depth.
struct Fetch {
  const std::byte* from;
  int64_t step;
};

/// One vector's columns of the panels.
template <class Decoder>
struct Strip {
  const std::byte* groups;
  const std::byte* parameters;
  int64_t lane;

  static HWY_INLINE Strip at(const Panels& b, int64_t column) {
    const int64_t panel = column / kMaxLanes;
    const int64_t lane = column % kMaxLanes;
    return {b.data + panel * b.stride + lane * Decoder::kLaneBytes,
            b.parameters + panel * b.parameter_stride, lane};
  }
  /// `offset` is that of the group, whose number is `group`.
  HWY_INLINE Decoder open(const Panels& b, int64_t offset, int64_t group) const {
    return Decoder::open(groups + offset,
                         parameters + ((b.first_group + group) >> b.block_shift) * b.block_bytes,
                         lane);
  }
};

/// What takes the place of this column's panel in the next product, or else that panel.
HWY_INLINE const std::byte* upcoming_panel(const Product& p, int64_t column) {
  return p.next.data != nullptr ? p.next.data + column / kMaxLanes * p.next.stride
                                : p.b.data + column / kMaxLanes * p.b.stride;
}

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

/// Computes kRows by kVectors of the product, from this row and column on.
template <class Dot, class Decoder, int kRows, int kVectors>
void multiply_block(const Product& p, int64_t row, int64_t column, Fetch fetch) {
  const std::byte* a[kRows];
  Strip<Decoder> b[kVectors];
  typename Dot::Sum sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) b[v] = Strip<Decoder>::at(p.b, column + v * kLanes);
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    a[r] = p.a + p.a_rows[row + r];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(hn::DFromV<typename Dot::Sum>());
  }
  const int64_t b_step = p.b.group_stride;
  const int64_t a_step = p.a_step;
  const int64_t run_bytes = p.depth / Decoder::kSteps * b_step;
  const std::byte* ahead[kVectors];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) ahead[v] = upcoming_panel(p, column + v * kLanes);
  int64_t b_at = 0;
  int64_t group = 0;
  for (int64_t a_at : p.a_runs) {
    for (const int64_t end = b_at + run_bytes; b_at != end; b_at += b_step, ++group) {
      Decoder decoders[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) decoders[v] = b[v].open(p.b, b_at, group);
      // With few rows, memory sets the pace, and all panels are fetched at once.
      if constexpr (kRows <= 2) {
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) {
#pragma GCC unroll 8
          for (int line = 0; line < (std::is_same_v<Decoder, FromInt4> ? 4 : 1); ++line)
            __builtin_prefetch(ahead[v] + b_at + 64 * line, 0, 2);
        }
      } else {
        __builtin_prefetch(fetch.from, 0, 2);
        fetch.from += fetch.step;
      }
#pragma GCC unroll 8
      for (int step = 0; step < Decoder::kSteps; ++step, a_at += a_step) {
        typename Dot::Side right[kVectors];
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) right[v] = Dot::right(decoders[v].get(step));
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          const typename Dot::Side left = Dot::left(spread_word(a[r] + a_at));
#pragma GCC unroll 8
          for (int v = 0; v < kVectors; ++v) sums[r][v] = Dot::step(left, right[v], sums[r][v]);
        }
      }
    }
  }
  float* c = p.c + row * p.c_row_stride + column;
  const int64_t c_row_stride = p.c_row_stride;
  const bool accumulate = p.accumulate;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      float* to = c + r * c_row_stride + v * kLanes;
      const Words sum = Dot::finish(sums[r][v]);
      store(as_floats(accumulate ? Dot::add(sum, as_words(load(to))) : sum), to);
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

template <class Dot, class Decoder, int... kIndex>
constexpr auto list_blocks(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      multiply_block<Dot, Decoder, kIndex / kMaxVectors + 1, kIndex % kMaxVectors + 1>...};
}

using MultiplyBlock = void (*)(const Product&, int64_t row, int64_t column, Fetch);

/// `blocks` has each number of vectors for one row, then for two, and so on.
inline void multiply_in_blocks(const Product& p, std::span<const MultiplyBlock> blocks,
                               int64_t steps) {
  constexpr int64_t kWidth = kMaxVectors * kLanes;
  if (p.rows == 0 || p.columns == 0) return;
  static constexpr std::array kFinishers{finish_block<1>, finish_block<2>, finish_block<3>,
                                         finish_block<4>};
  const bool finishes = p.finish.result.data != nullptr;
  // Rows are dealt out evenly, because a last block of one or two would leave the CPU waiting.
  const int64_t most_rows = std::ssize(blocks) / kMaxVectors;
  const int64_t row_blocks = (p.rows + most_rows - 1) / most_rows;
  const int64_t short_rows = p.rows / row_blocks;
  const int64_t long_blocks = p.rows % row_blocks;
  // The blocks take turns to fetch the next panels, so that memory works all the while.
  const int64_t panels = (p.columns + kMaxLanes - 1) / kMaxLanes;
  const int64_t turns =
      std::clamp<int64_t>(row_blocks * ((p.columns + kWidth - 1) / kWidth) / panels, 1, 16);
  const int64_t groups = std::max<int64_t>(p.depth / steps * std::ssize(p.a_runs), 1);
  const int64_t fetch_step = (p.next.bytes + turns * groups - 1) / (turns * groups);
  int64_t panel = p.next.data != nullptr ? 0 : panels;
  int64_t turn = 0;
  for (int64_t column = 0; column < p.columns; column += kWidth) {
    const int64_t vectors =
        std::min<int64_t>(kMaxVectors, (p.columns - column + kLanes - 1) / kLanes);
    for (int64_t block = 0, row = 0; block < row_blocks; ++block) {
      Fetch fetch{reinterpret_cast<const std::byte*>(&p), 0};
      if (panel < panels) {
        fetch = {p.next.data + panel * p.next.stride + turn * fetch_step * groups, fetch_step};
        if (++turn == turns) turn = 0, ++panel;
      }
      const int64_t rows = short_rows + (block < long_blocks ? 1 : 0);
      if (finishes) prepare_block(p.finish, row, rows, column, vectors * kLanes);
      blocks[(rows - 1) * kMaxVectors + vectors - 1](p, row, column, fetch);
      if (finishes) kFinishers[vectors - 1](p, row, rows, column);
      row += rows;
    }
  }
}

template <class Dot, class Decoder = Plain, int kRows = Dot::kRows>
void multiply(const Product& p) {
  static constexpr auto kBlocks =
      list_blocks<Dot, Decoder>(std::make_integer_sequence<int, kRows * kMaxVectors>());
  multiply_in_blocks(p, kBlocks, Decoder::kSteps);
}

template <class Decoder>
void unpack(float* to, const Panels& from, int64_t groups, int64_t columns) {
  const Panels b = from;
  for (int64_t column = 0; column < columns; column += kLanes) {
    const auto strip = Strip<Decoder>::at(b, column);
    float* out = to + column / kMaxLanes * groups * Decoder::kSteps * kMaxLanes + strip.lane;
    for (int64_t group = 0; group < groups; ++group) {
      const Decoder decoder = strip.open(b, group * b.group_stride, group);
#pragma GCC unroll 8
      for (int step = 0; step < Decoder::kSteps; ++step, out += kMaxLanes)
        store(as_floats(decoder.get(step)), out);
    }
  }
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
