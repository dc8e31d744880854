#pragma once

#include <cstdint>
#include <string_view>

namespace anyshape {

/// The type of a tensor's elements.
enum class DType : uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

/// The name that NumPy uses, such as "float32".
std::string_view name(DType dtype);

/// Bytes per element.
int64_t size_of(DType dtype);

}  // namespace anyshape
