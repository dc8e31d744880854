#pragma once

#include "symbolic/arithmetic.h"

namespace anyshape::sym {

/// Inclusive bounds on an integer. Arithmetic on them errs toward wider bounds and never overflows.
struct Range {
  static constexpr Wide kInfinity = Wide{1} << 125;

  Wide lo = -kInfinity;
  Wide hi = kInfinity;

  static Range exactly(Wide value);
  static Range int64() { return {INT64_MIN, INT64_MAX}; }
  static Range size() { return {0, INT64_MAX}; }

  bool is_point() const { return lo == hi; }
  bool has_lo() const { return lo > -kInfinity; }
  bool has_hi() const { return hi < kInfinity; }
};

Range operator+(Range a, Range b);
Range operator*(Range a, Range b);
Range floor_div(Range a, Range b);
Range hull(Range a, Range b);
Range intersect(Range a, Range b);

}  // namespace anyshape::sym
