// The C++ type behind each DType, and conversions between them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "anyshape/tensor.h"
#include "base/error.h"
#include "base/narrow.h"

namespace anyshape {

/// A byte in which any value but 0 is true, as in arrays that come from outside.
struct Boolean {
  uint8_t bits;
};

/// A 16-bit IEEE-style float.
template <int kExponentBits>
struct SmallFloat {
  static constexpr int kFractionBits = 15 - kExponentBits;
  static constexpr int kMinExponent = 2 - (1 << (kExponentBits - 1));
  static constexpr int kInfinity = ((1 << kExponentBits) - 1) << kFractionBits;

  uint16_t bits;

  /// Rounds to nearest, ties to even.
  static SmallFloat from(double value) {
    int magnitude = kInfinity;
    if (std::isnan(value)) {
      magnitude |= 1 << (kFractionBits - 1);
    } else if (std::isfinite(value)) {
      const int exponent = std::max(std::ilogb(value), kMinExponent);
      const double units = std::nearbyint(std::ldexp(std::fabs(value), kFractionBits - exponent));
      // The leading bit of `units`, and any carry from rounding, add to the exponent field.
      magnitude = ((exponent - kMinExponent) << kFractionBits) + static_cast<int>(units);
      magnitude = std::min(magnitude, kInfinity);
    }
    return {static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0))};
  }

  float value() const {
    const int magnitude = bits & 0x7fff;
    const int steps = std::max((magnitude >> kFractionBits) - 1, 0);
    float result = magnitude > kInfinity ? std::numeric_limits<float>::quiet_NaN()
                                         : std::numeric_limits<float>::infinity();
    if (magnitude < kInfinity) {
      result = std::ldexp(static_cast<float>(magnitude - (steps << kFractionBits)),
                          steps + kMinExponent - kFractionBits);
    }
    return (bits & 0x8000) != 0 ? -result : result;
  }
};

using Half = SmallFloat<5>;
using BFloat16 = SmallFloat<8>;

template <class T>
constexpr bool kIsSmallFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;
template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T> || kIsSmallFloat<T>;

/// What a long sum or product of T is kept in. It is unsigned so that integers wrap around.
template <class T>
using Total = std::conditional_t<kIsFloat<T>, double, uint64_t>;

/// The value as a built-in type that arithmetic works on.
template <class T>
auto unpack(T x) {
  if constexpr (kIsSmallFloat<T>) {
    return x.value();
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return x.bits != 0;
  } else {
    return x;
  }
}

/// Converts as NumPy does. Floats beyond 64-bit integers saturate and NaN becomes 0.
template <class To, class From>
To convert(From from) {
  const auto x = unpack(from);
  if constexpr (std::is_same_v<To, Boolean>) {
    return {static_cast<uint8_t>(x != 0)};
  } else if constexpr (kIsSmallFloat<To>) {
    return To::from(static_cast<double>(x));
  } else if constexpr (std::is_integral_v<To> && kIsFloat<From>) {
    if (x >= 0x1p63) {
      const bool fits = std::is_same_v<To, uint64_t> && x < 0x1p64;
      return fits ? static_cast<To>(x) : std::numeric_limits<To>::max();
    }
    if (x < -0x1p63) return std::numeric_limits<To>::min();
    return std::isnan(x) ? To{0} : static_cast<To>(static_cast<int64_t>(x));
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number here.
  }
}

/// Calls `visit` with a zero of the C++ type that stores `dtype`, which is not narrow.
template <class Visit>
decltype(auto) visit_dtype(DType dtype, Visit&& visit) {
  // clang-format off
  switch (dtype) {
    case DType::boolean: return visit(Boolean{});
    case DType::i8: return visit(int8_t{});
    case DType::i16: return visit(int16_t{});
    case DType::i32: return visit(int32_t{});
    case DType::i64: return visit(int64_t{});
    case DType::u8: return visit(uint8_t{});
    case DType::u16: return visit(uint16_t{});
    case DType::u32: return visit(uint32_t{});
    case DType::u64: return visit(uint64_t{});
    case DType::f16: return visit(Half{});
    case DType::bf16: return visit(BFloat16{});
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    default: ANYSHAPE_UNREACHABLE();
  }
  // clang-format on
}

/// One element of a tensor of any type and alignment.
template <class To>
To read_element(const Tensor& tensor, int64_t index) {
  if (is_narrow(tensor.dtype()))
    return convert<To>(narrow_values(tensor.dtype())[tensor.data<uint8_t>()[index]]);
  return visit_dtype(tensor.dtype(), [&](auto element) {
    std::memcpy(&element, tensor.data() + index * sizeof(element), sizeof(element));
    return convert<To>(element);
  });
}

template <class From>
void store_element(DType dtype, std::byte* element, From value) {
  if (is_narrow(dtype)) {
    *element =
        encode_narrow(dtype, is_float(dtype) ? convert<double>(value) : convert<int8_t>(value));
  } else {
    visit_dtype(dtype, [&]<class T>(T) { *reinterpret_cast<T*>(element) = convert<T>(value); });
  }
}

template <class From>
void write_element(const Tensor& tensor, int64_t index, From value) {
  store_element(tensor.dtype(), tensor.data() + index * size_of(tensor.dtype()), value);
}

}  // namespace anyshape
