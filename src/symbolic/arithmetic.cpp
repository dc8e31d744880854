#include "symbolic/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace anyshape::sym {
namespace {

template <class T>
T divide_down(T a, T b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Wide apply_real(Kind kind, double a, double b) {
  // clang-format off
  switch (kind) {
    case Kind::truncate: return std::fabs(a) < 0x1p126 ? static_cast<Wide>(a) : kUndefined;
    case Kind::real_less: return a < b ? 1 : 0;
    case Kind::real_equal: return a == b ? 1 : 0;
    case Kind::to_float32: return encode_real(static_cast<float>(a));
    case Kind::real_add: return encode_real(a + b);
    case Kind::real_sub: return encode_real(a - b);
    case Kind::real_mul: return encode_real(a * b);
    case Kind::real_div: return encode_real(a / b);
    case Kind::real_sqrt: return encode_real(std::sqrt(a));
    case Kind::real_floor: return encode_real(std::floor(a));
    case Kind::real_ceil: return encode_real(std::ceil(a));
    default: ANYSHAPE_UNREACHABLE();
  }
  // clang-format on
}

}  // namespace

Wide encode_real(double value) { return std::bit_cast<int64_t>(std::isnan(value) ? NAN : value); }
double decode_real(Wide bits) { return std::bit_cast<double>(static_cast<int64_t>(bits)); }

Wide gcd(Wide a, Wide b) {
  while (b != 0) a = std::exchange(b, a % b);
  return magnitude(a);
}

Wide apply(Kind kind, Wide a, Wide b, Wide c) {
  // An undefined operand does no harm where the result does not depend on it.
  if (kind == Kind::select && a != kUndefined) return a != 0 ? b : c;
  if (kind == Kind::all && (a == 0 || b == 0)) return 0;
  if (kind == Kind::any && (a == 1 || b == 1)) return 1;
  if (a == kUndefined || b == kUndefined) return kUndefined;
  Wide result = 0;
  switch (kind) {
    case Kind::sum:
      return __builtin_add_overflow(a, b, &result) ? kUndefined : result;
    case Kind::product:
      return __builtin_mul_overflow(a, b, &result) ? kUndefined : result;
    case Kind::floor_div:
      if (b > 0 && fits_int64(a) && fits_int64(b)) {
        return divide_down(static_cast<int64_t>(a), static_cast<int64_t>(b));
      }
      return b == 0 ? kUndefined : divide_down(a, b);
    case Kind::min:
    case Kind::all:
      return std::min(a, b);
    case Kind::max:
    case Kind::any:
      return std::max(a, b);
    case Kind::non_negative:
      return a >= 0 ? 1 : 0;
    case Kind::zero:
    case Kind::negation:
      return a == 0 ? 1 : 0;
    case Kind::to_real:
      return encode_real(static_cast<double>(a));
    default:
      return apply_real(kind, decode_real(a), decode_real(b));
  }
}

}  // namespace anyshape::sym
