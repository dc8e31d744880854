#include "base/dtype.h"

#include <array>

namespace anyshape {

std::span<const DTypeInfo> all_dtypes() {
  using enum DTypeKind;
  static constexpr std::array<DTypeInfo, 13> kTable{{
      {DType::boolean, "bool", "bool", boolean, 1, 1},
      {DType::i8, "int8", "i8", signed_integer, 1, 7},
      {DType::i16, "int16", "i16", signed_integer, 2, 15},
      {DType::i32, "int32", "i32", signed_integer, 4, 31},
      {DType::i64, "int64", "i64", signed_integer, 8, 63},
      {DType::u8, "uint8", "u8", unsigned_integer, 1, 8},
      {DType::u16, "uint16", "u16", unsigned_integer, 2, 16},
      {DType::u32, "uint32", "u32", unsigned_integer, 4, 32},
      {DType::u64, "uint64", "u64", unsigned_integer, 8, 64},
      {DType::f16, "float16", "f16", floating, 2, 11},
      {DType::bf16, "bfloat16", "bf16", floating, 2, 8},
      {DType::f32, "float32", "f32", floating, 4, 24},
      {DType::f64, "float64", "f64", floating, 8, 53},
  }};
  return kTable;
}

std::string_view name(DType dtype) { return info(dtype).name; }
int64_t size_of(DType dtype) { return info(dtype).size; }

std::optional<DType> find_dtype(DTypeKind kind, int64_t size) {
  for (const DTypeInfo& entry : all_dtypes()) {
    if (entry.kind == kind && entry.size == size) return entry.dtype;
  }
  return std::nullopt;
}

bool widens_to(DType from, DType to) {
  const DTypeInfo& source = info(from);
  const DTypeInfo& target = info(to);
  if (is_float(from) || is_float(to)) {
    return from == to || (source.kind == target.kind && source.size < target.size);
  }
  const bool loses_sign = source.kind == DTypeKind::signed_integer && target.kind != source.kind;
  return !loses_sign && source.digits <= target.digits;
}

}  // namespace anyshape
