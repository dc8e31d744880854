#include "base/dtype.h"

#include <array>

namespace anyshape {

std::span<const DTypeInfo> all_dtypes() {
  using enum DTypeKind;
  static constexpr std::array<DTypeInfo, kDTypeCount> kTable{{
      {DType::boolean, "bool", "bool", boolean, 1, 8, 1},
      {DType::i8, "int8", "i8", signed_integer, 1, 8, 7},
      {DType::i16, "int16", "i16", signed_integer, 2, 16, 15},
      {DType::i32, "int32", "i32", signed_integer, 4, 32, 31},
      {DType::i64, "int64", "i64", signed_integer, 8, 64, 63},
      {DType::u8, "uint8", "u8", unsigned_integer, 1, 8, 8},
      {DType::u16, "uint16", "u16", unsigned_integer, 2, 16, 16},
      {DType::u32, "uint32", "u32", unsigned_integer, 4, 32, 32},
      {DType::u64, "uint64", "u64", unsigned_integer, 8, 64, 64},
      {DType::f16, "float16", "f16", floating, 2, 16, 11},
      {DType::bf16, "bfloat16", "bf16", floating, 2, 16, 8},
      {DType::f32, "float32", "f32", floating, 4, 32, 24},
      {DType::f64, "float64", "f64", floating, 8, 64, 53},
      {DType::f8e4m3fn, "float8_e4m3fn", "f8e4m3fn", floating, 1, 8, 4},
      {DType::f8e4m3fnuz, "float8_e4m3fnuz", "f8e4m3fnuz", floating, 1, 8, 4},
      {DType::f8e5m2, "float8_e5m2", "f8e5m2", floating, 1, 8, 3},
      {DType::f8e5m2fnuz, "float8_e5m2fnuz", "f8e5m2fnuz", floating, 1, 8, 3},
      {DType::f8e8m0, "float8_e8m0fnu", "f8e8m0", floating, 1, 8, 1},
      {DType::f4e2m1, "float4_e2m1fn", "f4e2m1", floating, 1, 4, 2},
      {DType::i4, "int4", "i4", signed_integer, 1, 4, 3},
      {DType::u4, "uint4", "u4", unsigned_integer, 1, 4, 4},
      {DType::i2, "int2", "i2", signed_integer, 1, 2, 1},
      {DType::u2, "uint2", "u2", unsigned_integer, 1, 2, 2},
  }};
  return kTable;
}

std::string_view name(DType dtype) { return info(dtype).name; }
int64_t size_of(DType dtype) { return info(dtype).size; }

std::optional<DType> find_dtype(DTypeKind kind, int64_t size) {
  for (const DTypeInfo& entry : all_dtypes()) {
    if (entry.kind == kind && entry.size == size && !is_narrow(entry.dtype)) return entry.dtype;
  }
  return std::nullopt;
}

bool widens_to(DType from, DType to) {
  const DTypeInfo& source = info(from);
  const DTypeInfo& target = info(to);
  if (from == DType::f8e8m0 && to == DType::f16) return false;  // It has the range of float32.
  if (is_float(from) || is_float(to)) {
    return from == to || (source.kind == target.kind && source.size < target.size);
  }
  const bool loses_sign = source.kind == DTypeKind::signed_integer && target.kind != source.kind;
  return !loses_sign && source.digits <= target.digits;
}

}  // namespace anyshape
