// Finding the greatest elements of a row.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_SEARCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_SEARCH_INL_H
#undef ANYSHAPE_CPU_SIMD_SEARCH_INL_H
#else
#define ANYSHAPE_CPU_SIMD_SEARCH_INL_H
#endif

#include "cpu/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

inline int64_t find_greatest(const float* x, int64_t count) {
  // The row is read once, and then the first block that holds the greatest element again.
  constexpr int64_t kBlock = 64 * kLanes;
  int64_t at = 0;
  float greatest = -INFINITY;
  for (int64_t first = 0; first < count && !std::isnan(greatest); first += kBlock) {
    const float own = fold_extreme<Fn::max>(x + first, std::min(kBlock, count - first));
    if (!(own <= greatest)) greatest = own, at = first;
  }
  // Going backwards, with no early exit, leaves no branch to mispredict.
  const int64_t length = std::min(kBlock, count - at);
  const auto nowhere = hn::Set(kInts, INT32_MAX);
  auto found = nowhere;
  for (int64_t i = (length - 1) / kLanes * kLanes; i >= 0; i -= kLanes) {
    const Vec lanes = i + kLanes <= length ? load(x + at + i) : load_first(x + at + i, length - i);
    const auto matches = hn::Or(hn::Eq(lanes, all(greatest)), hn::IsNaN(lanes));
    found = hn::IfThenElse(hn::RebindMask(kInts, matches), hn::Iota(kInts, 0) + hn::Set(kInts, i),
                           found);
  }
  return at + hn::GetLane(hn::MinOfLanes(kInts, found));
}

/// The greatest of these values that `wanted` of them reach. `count` is in whole vectors.
HWY_INLINE float find_ranked(const float* values, int64_t count, int64_t wanted) {
  Vec best = all(-INFINITY);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec own = load(values + i);
    Vec reached = all(0);
    for (int64_t j = 0; j < count; ++j)
      reached = reached + hn::IfThenElseZero(hn::Ge(all(values[j]), own), all(1));
    best =
        hn::IfThenElse(hn::Ge(reached, all(static_cast<float>(wanted))), hn::Max(best, own), best);
  }
  return hn::GetLane(hn::MaxOfLanes(kFloats, best));
}

/// The row is dealt into groups. What the best of `wanted` groups reach, all wanted elements do.
inline int64_t shortlist(int32_t* positions, const float* x, int64_t count, int64_t wanted,
                         bool descending) {
  constexpr int64_t kMostGroups = 256;
  const int64_t groups = (2 * wanted + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
  if (groups > kMostGroups || count < 2 * groups || count > INT32_MAX - kMaxLanes) return 0;
  const Vec sign = all(descending ? 1 : -1);
  std::array<float, kMostGroups> best;
  for (int64_t group = 0; group < groups; group += kLanes) {
    Vec lanes = all(-INFINITY);
    for (int64_t i = group; i + kLanes <= count; i += groups)
      lanes = maximum(load(x + i) * sign, lanes);
    if (!hn::AllFalse(kFloats, hn::IsNaN(lanes))) return 0;
    store(lanes, best.data() + group);
  }
  const float least = find_ranked(best.data(), groups, wanted);
  int64_t found = 0;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto reaches = hn::RebindMask(kInts, hn::Ge(load(x + i) * sign, all(least)));
    hn::StoreU(hn::Compress(hn::Iota(kInts, 0) + hn::Set(kInts, i), reaches), kInts,
               positions + found);
    found += hn::CountTrue(kInts, reaches);
  }
  for (; i < count; ++i) {
    positions[found] = i;
    found += x[i] * hn::GetLane(sign) < least ? 0 : 1;
  }
  return found;
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
