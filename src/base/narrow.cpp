#include "base/narrow.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"

namespace anyshape {
namespace {

constexpr int kDoubleFractionBits = 52;
constexpr int kDoubleBias = 1023;

/// For a value with no sign. These two are many times faster than ilogb and ldexp.
int exponent_of(double value) {
  return static_cast<int>(std::bit_cast<uint64_t>(value) >> kDoubleFractionBits) - kDoubleBias;
}
double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + kDoubleBias)
                               << kDoubleFractionBits);
}

/// A float with a sign and subnormals. The codes are those of positive values.
struct FloatFormat {
  int sign;
  int fraction_bits;
  int min_exponent;
  int largest;
  int overflow;
  int nan;

  /// The "fnuz" types give the code of -0 to NaN.
  bool has_negative_zero() const { return overflow != sign; }

  double decode(int code) const {
    if (code == sign && !has_negative_zero()) return NAN;
    const int magnitude = code & ~sign;
    const int steps = std::max((magnitude >> fraction_bits) - 1, 0);
    double value =
        (magnitude - (steps << fraction_bits)) * power_of_two(steps + min_exponent - fraction_bits);
    if (magnitude > largest) value = magnitude == overflow && overflow != nan ? HUGE_VAL : NAN;
    return (code & sign) != 0 ? -value : value;
  }

  int encode(double value) const {
    constexpr double kBeyondAll = 0x1p20;
    int code = nan;
    if (!std::isnan(value)) {
      const double magnitude = std::min(std::fabs(value), kBeyondAll);
      const int exponent = std::max(exponent_of(magnitude), min_exponent);
      const double units = std::rint(magnitude * power_of_two(fraction_bits - exponent));
      // The leading bit of `units`, and any carry from rounding, add to the exponent field.
      code = ((exponent - min_exponent) << fraction_bits) + static_cast<int>(units);
      if (code > largest) code = overflow;
    }
    return std::signbit(value) && (code != 0 || has_negative_zero()) ? code | sign : code;
  }
};

FloatFormat format_of(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::f8e4m3fn:   return {0x80, 3,  -6, 0x7e, 0x7f, 0x7f};
    case DType::f8e4m3fnuz: return {0x80, 3,  -7, 0x7f, 0x80, 0x80};
    case DType::f8e5m2:     return {0x80, 2, -14, 0x7b, 0x7c, 0x7e};
    case DType::f8e5m2fnuz: return {0x80, 2, -15, 0x7f, 0x80, 0x80};
    case DType::f4e2m1:     return {0x08, 1,   0, 0x07, 0x07, 0x08};  // It has -0 for NaN.
    default: ANYSHAPE_UNREACHABLE();
  }
  // clang-format on
}

// e8m0 is an exponent alone, so it has no sign and no zero.
constexpr int kE8m0Bias = 127;
constexpr int kE8m0Nan = 0xff;

int encode_e8m0(double value) {
  if (std::isnan(value) || value <= 0) return kE8m0Nan;
  const int exponent = exponent_of(value);
  const bool rounds_up = value >= 1.5 * power_of_two(exponent);
  return std::clamp(exponent + (rounds_up ? 1 : 0) + kE8m0Bias, 0, kE8m0Nan);
}

int mask_of(DType dtype) { return (1 << info(dtype).bits) - 1; }

double decode(DType dtype, int code) {
  if (dtype == DType::f8e8m0) return code == kE8m0Nan ? NAN : power_of_two(code - kE8m0Bias);
  if (is_float(dtype)) return format_of(dtype).decode(code);
  return code >> info(dtype).digits != 0 ? code - (1 << info(dtype).bits) : code;
}

}  // namespace

const std::array<float, 256>& narrow_values(DType dtype) {
  static const auto tables = [] {
    std::array<std::array<float, 256>, kDTypeCount> all{};
    for (const DTypeInfo& type : all_dtypes()) {
      std::array<float, 256>& table = all[static_cast<size_t>(type.dtype)];
      for (int byte = 0; is_narrow(type.dtype) && byte < std::ssize(table); ++byte)
        table[byte] = static_cast<float>(decode(type.dtype, byte & mask_of(type.dtype)));
    }
    return all;
  }();
  return tables[static_cast<size_t>(dtype)];
}

std::byte encode_narrow(DType dtype, double value) {
  if (!is_float(dtype)) return static_cast<std::byte>(static_cast<int>(value) & mask_of(dtype));
  return static_cast<std::byte>(dtype == DType::f8e8m0 ? encode_e8m0(value)
                                                       : format_of(dtype).encode(value));
}

double largest_narrow(DType dtype) {
  return decode(dtype, dtype == DType::f8e8m0 ? kE8m0Nan - 1 : format_of(dtype).largest);
}

}  // namespace anyshape
