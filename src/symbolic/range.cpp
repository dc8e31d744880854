#include "symbolic/range.h"

#include <algorithm>

namespace anyshape::sym {
namespace {

constexpr Wide kInfinity = Range::kInfinity;

// A lower bound is never +infinity, nor an upper bound -infinity.
Range saturate(Wide lo, Wide hi) {
  return {std::clamp(lo, -kInfinity, kInfinity - 1), std::clamp(hi, -kInfinity + 1, kInfinity)};
}

Wide multiply(Wide a, Wide b) {
  const Wide exact = apply(Kind::product, a, b);
  if (exact != kUndefined) return exact;
  return (a < 0) == (b < 0) ? kInfinity : -kInfinity;
}

}  // namespace

Range Range::exactly(Wide value) { return saturate(value, value); }

Range operator+(Range a, Range b) {
  return saturate(a.has_lo() && b.has_lo() ? a.lo + b.lo : -kInfinity,
                  a.has_hi() && b.has_hi() ? a.hi + b.hi : kInfinity);
}

Range operator*(Range a, Range b) {
  const auto [lo, hi] = std::minmax(
      {multiply(a.lo, b.lo), multiply(a.lo, b.hi), multiply(a.hi, b.lo), multiply(a.hi, b.hi)});
  return saturate(lo, hi);
}

Range floor_div(Range a, Range b) {
  if (b.lo < 0 || b.hi <= 0) {
    const Wide largest = std::max(magnitude(a.lo), magnitude(a.hi));
    return saturate(-largest, largest);
  }
  const Wide least = std::max<Wide>(b.lo, 1);  // Dividing by 0 gives no value to bound.
  return {a.has_lo() ? apply(Kind::floor_div, a.lo, a.lo < 0 ? least : b.hi) : -kInfinity,
          a.has_hi() ? apply(Kind::floor_div, a.hi, a.hi < 0 ? b.hi : least) : kInfinity};
}

Range hull(Range a, Range b) { return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)}; }
Range intersect(Range a, Range b) { return {std::max(a.lo, b.lo), std::min(a.hi, b.hi)}; }

}  // namespace anyshape::sym
