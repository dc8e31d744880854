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

template <bool kIsMax>
float fold_extreme(const float* x, int64_t count) {
  const Vec identity = all(kIsMax ? -INFINITY : INFINITY);
  const Vec lanes =
      fold_lanes<(kIsMax ? maximum : minimum)>(x, count, identity, identity, Unchanged());
  if (!hn::AllFalse(kFloats, hn::IsNaN(lanes))) return NAN;
  return hn::GetLane(kIsMax ? hn::MaxOfLanes(kFloats, lanes) : hn::MinOfLanes(kFloats, lanes));
}

inline TileKernels::Fold find_fold(Fn fn) {
  if (fn == Fn::max) return fold_extreme<true>;
  if (fn == Fn::min) return fold_extreme<false>;
  return fn == Fn::add ? fold_sum : nullptr;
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
