#pragma once

#include <optional>
#include <span>

#include "anyshape/dtype.h"

namespace anyshape {

enum class DTypeKind : uint8_t { boolean, signed_integer, unsigned_integer, floating };

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view short_name;  // In the graph's text form.
  DTypeKind kind;
  int size;
  int bits;
  int digits;  // Bits of magnitude, or of significand.
};

constexpr size_t kDTypeCount = static_cast<size_t>(DType::u2) + 1;

std::span<const DTypeInfo> all_dtypes();
inline const DTypeInfo& info(DType dtype) { return all_dtypes()[static_cast<size_t>(dtype)]; }

inline bool is_float(DType dtype) { return info(dtype).kind == DTypeKind::floating; }
inline bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }
/// An 8-bit float, or a type of fewer bits. These are only stored, moved and cast.
inline bool is_narrow(DType dtype) { return info(dtype).bits < (is_float(dtype) ? 16 : 8); }

/// The standard type of this kind and size. It is never bfloat16 or a narrow type.
std::optional<DType> find_dtype(DTypeKind kind, int64_t size);

/// Whether `to` holds every value of `from`, and both are floats or neither is.
bool widens_to(DType from, DType to);

}  // namespace anyshape
