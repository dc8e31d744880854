// What each function does to one element. Kernels compile these again for wider vectors.
#pragma once

#include <numbers>
#include <tuple>

#include "base/scalar.h"
#include "ir/functions.h"

// A result overlaps an operand exactly or not at all. GCC would run the first case one by one.
#if defined(__clang__)
#define ANYSHAPE_INDEPENDENT_STEPS
#else
#define ANYSHAPE_INDEPENDENT_STEPS _Pragma("GCC ivdep")
#endif

namespace anyshape::definitions {

enum Takes : uint8_t { kBools = 1, kIntegers = 2, kFloats = 4, kNumbers = 6, kAnything = 7 };

template <class T>
constexpr Takes kClassOf = kIsFloat<T> ? kFloats : (std::is_integral_v<T> ? kIntegers : kBools);

/// Integers wrap around, which C++ only promises for unsigned ones.
template <class T>
auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(x);
  } else {
    return x;
  }
}

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_unsigned_v<T>) {
    return false;
  } else {
    return x < 0;
  }
}

/// Whether to divide by -1 some other way: the most negative integer would trap.
template <class T>
bool is_minus_one(T divisor) {
  if (divisor == 0) fail("An integer was divided by zero.");
  return is_negative(divisor) && divisor == static_cast<T>(-1);
}

template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (is_minus_one(b)) return static_cast<T>(-wrapping(a));
  }
  return a / b;
}

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return is_minus_one(b) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T floored_remainder(T a, T b) {
  const T left = truncated_remainder(a, b);
  return left != 0 && is_negative(left) != is_negative(b) ? left + b : left;
}

/// As Python's //, which for floats is not always floor(a / b).
template <class T>
T floored_quotient(T a, T b) {
  const T left = truncated_remainder(a, b);
  const T correction = left != 0 && is_negative(left) != is_negative(b) ? 1 : 0;
  if constexpr (std::is_integral_v<T>) {
    return divide(a, b) - correction;
  } else {
    return b == 0 ? a / b : std::round((a - left) / b - correction);
  }
}

/// A shift by any other count moves all the bits out.
template <class T>
bool is_shift(T count) {
  return !is_negative(count) && count < static_cast<T>(8 * sizeof(T));
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    const bool is_unit = base == 1 || (is_negative(base) && base == static_cast<T>(-1));
    if (is_negative(exponent) && !is_unit) return 0;
    auto result = wrapping(T{1});
    auto square = wrapping(base);
    for (auto bits = wrapping(exponent); bits != 0; bits >>= 1, square *= square) {
      if ((bits & 1) != 0) result *= square;
    }
    return static_cast<T>(result);
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
T absolute(T x) {
  if constexpr (std::is_integral_v<T>) {
    return is_negative(x) ? static_cast<T>(-wrapping(x)) : x;
  } else {
    return std::fabs(x);
  }
}

inline double gelu(double x) { return 0.5 * x * std::erfc(-x / std::numbers::sqrt2); }
inline double gelu_tanh(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

template <class F, class T, class Result, int kArity>
void run_loop(std::byte* result, const std::byte* const* operands, int64_t count) {
  auto* out = reinterpret_cast<Result*>(result);
  const auto* a = reinterpret_cast<const T*>(operands[0]);
  const auto* b = reinterpret_cast<const T*>(operands[kArity - 1]);
  ANYSHAPE_INDEPENDENT_STEPS
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (kArity == 1) {
      out[i] = convert<Result>(F()(unpack(a[i])));
    } else {
      out[i] = convert<Result>(F()(unpack(a[i]), unpack(b[i])));
    }
  }
}

template <class T>
void run_select(std::byte* result, const std::byte* const* operands, int64_t count) {
  const std::byte* condition = operands[0];
  const auto* a = reinterpret_cast<const T*>(operands[1]);
  const auto* b = reinterpret_cast<const T*>(operands[2]);
  ANYSHAPE_INDEPENDENT_STEPS
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = a[i];
    const T if_false = b[i];
    reinterpret_cast<T*>(result)[i] = condition[i] != std::byte{0} ? if_true : if_false;
  }
}

template <class From, class To>
constexpr ElementLoop kCastLoop = run_loop<std::identity, From, To, 1>;

template <Takes kClasses, bool kIsTest, class F>
struct Definition {
  static constexpr int kArity = std::is_invocable_v<F, float> ? 1 : 2;
  static constexpr bool kGivesBool = kIsTest;
  template <class T>
  static constexpr bool kTakes = (kClasses & kClassOf<T>) != 0;
  template <class T>
  static constexpr ElementLoop kLoop =
      run_loop<F, T, std::conditional_t<kIsTest, Boolean, T>, kArity>;

  Fn fn;
  std::string_view name;
};

template <Takes kClasses, bool kGivesBool = false, class F>
constexpr Definition<kClasses, kGivesBool, F> define(Fn fn, std::string_view name, F /*function*/) {
  return {fn, name};
}

// All but select, in the order of Fn. min and max pass a NaN on.
// clang-format off
constexpr std::tuple kAll{
    define<kNumbers>(Fn::neg, "neg", [](auto x) { return -wrapping(x); }),
    define<kNumbers>(Fn::abs, "abs", [](auto x) { return absolute(x); }),
    define<kNumbers>(Fn::sign, "sign", [](auto x) -> double { return x > 0 ? 1 : (is_negative(x) ? -1.0 : x); }),
    define<kFloats>(Fn::floor, "floor", [](auto x) { return std::floor(x); }),
    define<kFloats>(Fn::ceil, "ceil", [](auto x) { return std::ceil(x); }),
    define<kFloats>(Fn::round, "round", [](auto x) { return std::nearbyint(x); }),
    define<kFloats>(Fn::sqrt, "sqrt", [](auto x) { return std::sqrt(x); }),
    define<kFloats>(Fn::exp, "exp", [](auto x) { return std::exp(x); }),
    define<kFloats>(Fn::log, "log", [](auto x) { return std::log(x); }),
    define<kFloats>(Fn::sin, "sin", [](auto x) { return std::sin(x); }),
    define<kFloats>(Fn::cos, "cos", [](auto x) { return std::cos(x); }),
    define<kFloats>(Fn::erf, "erf", [](auto x) { return std::erf(x); }),
    define<kFloats>(Fn::tanh, "tanh", [](auto x) { return std::tanh(x); }),
    define<kFloats>(Fn::sigmoid, "sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }),
    define<kFloats>(Fn::gelu, "gelu", [](double x) { return gelu(x); }),
    define<kFloats>(Fn::gelu_tanh, "gelu_tanh", [](double x) { return gelu_tanh(x); }),
    define<kFloats>(Fn::tan, "tan", [](auto x) { return std::tan(x); }),
    define<kFloats>(Fn::asin, "asin", [](auto x) { return std::asin(x); }),
    define<kFloats>(Fn::acos, "acos", [](auto x) { return std::acos(x); }),
    define<kFloats>(Fn::atan, "atan", [](auto x) { return std::atan(x); }),
    define<kFloats>(Fn::sinh, "sinh", [](auto x) { return std::sinh(x); }),
    define<kFloats>(Fn::cosh, "cosh", [](auto x) { return std::cosh(x); }),
    define<kFloats>(Fn::asinh, "asinh", [](auto x) { return std::asinh(x); }),
    define<kFloats>(Fn::acosh, "acosh", [](auto x) { return std::acosh(x); }),
    define<kFloats>(Fn::atanh, "atanh", [](auto x) { return std::atanh(x); }),
    define<kFloats>(Fn::erfc, "erfc", [](auto x) { return std::erfc(x); }),
    define<kFloats>(Fn::expm1, "expm1", [](auto x) { return std::expm1(x); }),
    define<kFloats>(Fn::log1p, "log1p", [](auto x) { return std::log1p(x); }),
    define<kFloats>(Fn::log2, "log2", [](auto x) { return std::log2(x); }),
    define<kFloats>(Fn::log10, "log10", [](auto x) { return std::log10(x); }),
    define<kFloats>(Fn::trunc, "trunc", [](auto x) { return std::trunc(x); }),
    define<kFloats, true>(Fn::is_nan, "is_nan", [](auto x) { return std::isnan(x); }),
    define<kBools>(Fn::logical_not, "logical_not", [](bool x) { return !x; }),
    define<kNumbers>(Fn::add, "add", [](auto a, auto b) { return wrapping(a) + wrapping(b); }),
    define<kNumbers>(Fn::sub, "sub", [](auto a, auto b) { return wrapping(a) - wrapping(b); }),
    define<kNumbers>(Fn::mul, "mul", [](auto a, auto b) { return wrapping(a) * wrapping(b); }),
    define<kNumbers>(Fn::div, "div", [](auto a, auto b) { return divide(a, b); }),
    define<kNumbers>(Fn::mod, "mod", [](auto a, auto b) { return floored_remainder(a, b); }),
    define<kNumbers>(Fn::fmod, "fmod", [](auto a, auto b) { return truncated_remainder(a, b); }),
    define<kNumbers>(Fn::pow, "pow", [](auto a, auto b) { return power(a, b); }),
    define<kAnything>(Fn::min, "min", [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; }),
    define<kAnything>(Fn::max, "max", [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; }),
    define<kNumbers>(Fn::floor_div, "floor_div", [](auto a, auto b) { return floored_quotient(a, b); }),
    define<kFloats>(Fn::atan2, "atan2", [](auto a, auto b) { return std::atan2(a, b); }),
    define<kFloats>(Fn::copysign, "copysign", [](auto a, auto b) { return std::copysign(a, b); }),
    define<kFloats>(Fn::hypot, "hypot", [](auto a, auto b) { return std::hypot(a, b); }),
    define<kIntegers>(Fn::bit_and, "bit_and", [](auto a, auto b) { return a & b; }),
    define<kIntegers>(Fn::bit_or, "bit_or", [](auto a, auto b) { return a | b; }),
    define<kIntegers>(Fn::bit_xor, "bit_xor", [](auto a, auto b) { return a ^ b; }),
    define<kIntegers>(Fn::shift_left, "shift_left", [](auto a, auto b) { return is_shift(b) ? wrapping(a) << b : 0; }),
    define<kIntegers>(Fn::shift_right, "shift_right", [](auto a, auto b) { return is_shift(b) ? a >> b : (is_negative(a) ? -1 : 0); }),
    define<kAnything, true>(Fn::equal, "equal", [](auto a, auto b) { return a == b; }),
    define<kNumbers, true>(Fn::less, "less", [](auto a, auto b) { return a < b; }),
    define<kNumbers, true>(Fn::less_equal, "less_equal", [](auto a, auto b) { return a <= b; }),
    define<kBools>(Fn::logical_and, "logical_and", [](bool a, bool b) { return a && b; }),
    define<kBools>(Fn::logical_or, "logical_or", [](bool a, bool b) { return a || b; }),
    define<kBools>(Fn::logical_xor, "logical_xor", [](bool a, bool b) { return a != b; }),
};
// clang-format on

template <Fn kFn>
using Of = std::tuple_element_t<static_cast<size_t>(kFn), decltype(kAll)>;

}  // namespace anyshape::definitions
