#pragma once

#include <cstdint>
#include <string_view>

namespace anyshape {

enum class Precision : uint8_t { fp32, fp16, bf16, int16, int8, int4 };

std::string_view name(Precision precision);
/// Throws Error.
Precision to_precision(std::string_view name);

inline bool is_integer(Precision precision) { return precision >= Precision::int16; }

}  // namespace anyshape
