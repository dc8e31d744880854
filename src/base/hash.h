#pragma once

#include <cstdint>
#include <string_view>

#include "anyshape/tensor.h"

namespace anyshape {

/// XXH3, 64 bits.
uint64_t hash_bytes(std::string_view bytes);

inline std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.data<char>(), static_cast<size_t>(tensor.byte_count())};
}

}  // namespace anyshape
