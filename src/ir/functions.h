// The functions that elementwise nodes apply, and plain loops that define them for every type.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/dtype.h"

namespace anyshape {

// clang-format off
enum class Fn : uint8_t {
  neg, abs, sign, floor, ceil, round, sqrt, exp, log, sin, cos, erf, tanh, sigmoid, gelu, gelu_tanh,
  tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh, erfc, expm1, log1p, log2, log10, trunc,
  is_nan, logical_not,
  add, sub, mul, div, mod, fmod, pow, min, max,
  floor_div, atan2, copysign, hypot, bit_and, bit_or, bit_xor, shift_left, shift_right,
  equal, less, less_equal, logical_and, logical_or, logical_xor,
  select,
};
// clang-format on

/// Computes `count` consecutive elements. The result may overwrite an operand of its own type.
using ElementLoop = void (*)(std::byte* result, const std::byte* const* operands, int64_t count);

struct FunctionInfo {
  Fn fn;
  std::string_view name;
  int arity;
  bool gives_bool;
  /// By the type of the last operand. Null for a type that the function does not take.
  ElementLoop (*loop)(DType);
};

const FunctionInfo& info(Fn fn);
std::optional<Fn> find_function(std::string_view name);

ElementLoop cast_loop(DType from, DType to);

}  // namespace anyshape
