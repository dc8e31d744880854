#pragma once

#include <cstring>

#include "ir/graph.h"

namespace anyshape {

/// The right side of a float32 matmul, when that is one constant matrix for the whole batch.
struct ConstantMatrix {
  static std::optional<ConstantMatrix> behind(const Value* right);

  Tensor source;
  int64_t depth;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  int64_t offset;

  /// It may be unaligned.
  const std::byte* address(int64_t row, int64_t column) const {
    return source.data() + (offset + row * row_stride + column * column_stride) * sizeof(float);
  }
  float at(int64_t row, int64_t column) const {
    float value = 0;
    std::memcpy(&value, address(row, column), sizeof(float));
    return value;
  }
  /// For ConstantPool::derive. `use` tells apart what is made from one matrix.
  std::vector<int64_t> recipe(std::string_view use) const;
};

}  // namespace anyshape
