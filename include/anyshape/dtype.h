#pragma once

#include <cstdint>
#include <string_view>

namespace anyshape {

/// The type of a tensor's elements.
///
/// Those after f64 are the narrow types. Each of their elements takes a whole byte, of which it
/// uses the low bits.
// clang-format off
enum class DType : uint8_t {
  boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64,
  f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f8e8m0, f4e2m1, i4, u4, i2, u2,
};
// clang-format on

/// The name that NumPy or ml_dtypes uses, such as "float32".
std::string_view name(DType dtype);

/// Bytes per element.
int64_t size_of(DType dtype);

}  // namespace anyshape
