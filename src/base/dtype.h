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
  int digits;  // Bits of magnitude, or of significand.
};

std::span<const DTypeInfo> all_dtypes();
inline const DTypeInfo& info(DType dtype) { return all_dtypes()[static_cast<size_t>(dtype)]; }

inline bool is_float(DType dtype) { return info(dtype).kind == DTypeKind::floating; }
inline bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }

/// The standard type of this kind and size. bfloat16 is never the answer.
std::optional<DType> find_dtype(DTypeKind kind, int64_t size);

/// Whether `to` holds every value of `from`, and both are floats or neither is.
bool widens_to(DType from, DType to);

}  // namespace anyshape
