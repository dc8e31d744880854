// Reductions and norms along rows.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_ROWS_INL_H
#undef ANYSHAPE_CPU_SIMD_ROWS_INL_H
#else
#define ANYSHAPE_CPU_SIMD_ROWS_INL_H
#endif

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

/// Combines `term` of each vector of x, lane by lane. `term(padding)` must be `identity`.
template <Vec (*kCombine)(Vec, Vec), class Term>
HWY_INLINE Vec fold_lanes(const float* x, int64_t count, Vec identity, Vec padding, Term term) {
  Vec even = identity;
  Vec odd = identity;
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = kCombine(even, term(load(x + i)));
    odd = kCombine(odd, term(load(x + i + kLanes)));
  }
  if (i + kLanes <= count) {
    even = kCombine(even, term(load(x + i)));
    i += kLanes;
  }
  if (i < count) odd = kCombine(odd, term(load_first(x + i, count - i, padding)));
  return kCombine(even, odd);
}

/// Sums in floats are kept to this many terms, so that the error does not grow with the row.
constexpr int64_t kSumBlock = 128 * kLanes;

template <class Term>
HWY_INLINE double sum_terms(const float* x, int64_t count, Vec padding, Term term) {
  double total = 0;
  for (int64_t first = 0; first < count; first += kSumBlock) {
    total += sum_of(
        fold_lanes<plus>(x + first, std::min(kSumBlock, count - first), all(0), padding, term));
  }
  return total;
}

struct Unchanged {
  HWY_INLINE Vec operator()(Vec x) const { return x; }
};

struct SquaredDistance {
  Vec center;
  HWY_INLINE Vec operator()(Vec x) const { return (x - center) * (x - center); }
};

inline float fold_sum(const float* x, int64_t count) {
  return static_cast<float>(sum_terms(x, count, all(0), Unchanged()));
}

/// The test for NaN then waits for no earlier step.
template <Fn kFn>
HWY_INLINE Vec fold_step(Vec total, Vec x) {
  return kFn == Fn::add ? total + x : (kFn == Fn::max ? maximum(x, total) : minimum(x, total));
}

/// The result is in every lane.
template <Fn kFn>
HWY_INLINE Vec fold_row(const float* x, int64_t count) {
  if (kFn == Fn::add && count > kSumBlock) return all(fold_sum(x, count));
  const Vec identity = all(kFn == Fn::add ? 0 : (kFn == Fn::max ? -INFINITY : INFINITY));
  const Vec lanes = fold_lanes<fold_step<kFn>>(x, count, identity, identity, Unchanged());
  if (kFn == Fn::add) return hn::SumOfLanes(kFloats, lanes);
  if (!hn::AllFalse(kFloats, hn::IsNaN(lanes))) return all(NAN);
  return kFn == Fn::max ? hn::MaxOfLanes(kFloats, lanes) : hn::MinOfLanes(kFloats, lanes);
}

template <Fn kFn>
float fold_extreme(const float* x, int64_t count) {
  return hn::GetLane(fold_row<kFn>(x, count));
}

inline TileKernels::Fold find_fold(Fn fn) {
  if (fn == Fn::max) return fold_extreme<Fn::max>;
  if (fn == Fn::min) return fold_extreme<Fn::min>;
  return fn == Fn::add ? fold_sum : nullptr;
}

template <Fn kFn>
void fold_rows(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const Tile out = result;
  const Tile x = *operands;
  for (int64_t row = 0; row < rows; ++row) {
    const Vec total = fold_row<kFn>(x.row<float>(row), columns);
    for (int64_t lane = 0; lane < kMaxLanes; lane += kLanes)
      store(total, out.row<float>(row) + lane);
  }
}

inline TileKernels::Map find_fold_rows(Fn fn) {
  if (fn == Fn::max) return fold_rows<Fn::max>;
  if (fn == Fn::min) return fold_rows<Fn::min>;
  return fn == Fn::add ? fold_rows<Fn::add> : nullptr;
}

/// Covers the columns from `at` on, with ever fewer totals in registers.
template <Fn kFn, int kVectors>
HWY_INLINE void fold_strips(float* total, Tile x, int64_t rows, int64_t at, int64_t columns) {
  for (; at + kVectors * kLanes <= columns; at += kVectors * kLanes) {
    Vec totals[kVectors];  // NOLINT(modernize-avoid-c-arrays): a std::array loses the alignment.
    for (int v = 0; v < kVectors; ++v) totals[v] = load(total + at + v * kLanes);
    for (int64_t row = 0; row < rows; ++row) {
      for (int v = 0; v < kVectors; ++v)
        totals[v] = fold_step<kFn>(totals[v], load(x.row<float>(row) + at + v * kLanes));
    }
    for (int v = 0; v < kVectors; ++v) store(totals[v], total + at + v * kLanes);
  }
  if constexpr (kVectors > 1) {
    fold_strips<kFn, kVectors / 2>(total, x, rows, at, columns);
  } else if (const int64_t left = columns - at; left > 0) {
    Vec last = load_first(total + at, left);
    for (int64_t row = 0; row < rows; ++row)
      last = fold_step<kFn>(last, load_first(x.row<float>(row) + at, left));
    store_first(last, total + at, left);
  }
}

template <Fn kFn>
void fold_columns(const Tile& total, const Tile* operands, int64_t rows, int64_t columns) {
  fold_strips<kFn, 8>(total.row<float>(0), *operands, rows, 0, columns);
}

inline TileKernels::Map find_fold_columns(Fn fn) {
  if (fn == Fn::max) return fold_columns<Fn::max>;
  if (fn == Fn::min) return fold_columns<Fn::min>;
  return fn == Fn::add ? fold_columns<Fn::add> : nullptr;
}

/// y = (x - shift) * scale
HWY_INLINE void rescale(float* y, const float* x, int64_t count, Vec shift, Vec scale) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store((load(x + i) - shift) * scale, y + i);
  if (i < count) store_first((load_first(x + i, count - i) - shift) * scale, y + i, count - i);
}

/// Each pass of a norm or a softmax runs over several rows, so that the CPU overlaps
/// their long chains.
constexpr int64_t kRowsTogether = 8;

inline void normalize(const Tile& result, const Tile& x, int64_t rows, int64_t columns,
                      double epsilon, bool centered) {
  const auto length = static_cast<double>(columns);
  for (int64_t first = 0; first < rows; first += kRowsTogether) {
    const int64_t count = std::min(kRowsTogether, rows - first);
    std::array<float, kRowsTogether> mean{};
    std::array<float, kRowsTogether> scale{};
    for (int64_t i = 0; centered && i < count; ++i) {
      mean[i] = static_cast<float>(
          sum_terms(x.row<float>(first + i), columns, all(0), Unchanged()) / length);
    }
    for (int64_t i = 0; i < count; ++i) {
      const double squares =
          sum_terms(x.row<float>(first + i), columns, all(mean[i]), SquaredDistance{all(mean[i])});
      scale[i] = static_cast<float>(1 / std::sqrt(squares / length + epsilon));
    }
    for (int64_t i = 0; i < count; ++i) {
      rescale(result.row<float>(first + i), x.row<float>(first + i), columns, all(mean[i]),
              all(scale[i]));
    }
  }
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
