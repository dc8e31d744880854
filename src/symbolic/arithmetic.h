// What each kind of size expression computes. Folding, evaluation and the compiled size program
// all come here, so they cannot disagree.
#pragma once

#include <cstdint>

namespace anyshape::sym {

/// Sizes are mathematical integers. 128 bits keep sums like INT64_MAX + n exact.
__extension__ using Wide = __int128;

/// The result of an overflow or of a division by zero. It spreads to whatever depends on it.
constexpr Wide kUndefined = -(Wide{1} << 126) * 2;

enum class Kind : uint8_t {
  // Integers
  constant,
  symbol,
  floor_div,
  min,
  max,
  select,
  truncate,
  product,
  sum,
  // Booleans, held as 0 or 1
  truth,
  non_negative,
  zero,
  real_less,
  real_equal,
  negation,
  all,
  any,
  // Floats, held as the bits of a double
  real_constant,
  to_real,
  to_float32,
  real_add,
  real_sub,
  real_mul,
  real_div,
  real_sqrt,
  real_floor,
  real_ceil,
};

/// One step on up to three operands. `sum`, `product`, `all` and `any` combine two.
Wide apply(Kind kind, Wide a, Wide b = 0, Wide c = 0);

Wide encode_real(double value);
double decode_real(Wide bits);

constexpr bool fits_int64(Wide value) { return value == static_cast<int64_t>(value); }
constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }
Wide gcd(Wide a, Wide b);

}  // namespace anyshape::sym
