// The vector code that works on tiles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/functions.h"

namespace anyshape::cpu {

/// Elements in the widest vector of floats.
constexpr int64_t kMaxLanes = 16;

/// A rectangle of elements whose rows are contiguous.
struct Tile {
  std::byte* data = nullptr;
  int64_t row_stride = 0;  // In bytes. 0 if all rows are the same.
  /// Each row stands for one value repeated, and holds it kMaxLanes times.
  bool is_splat = false;

  template <class T = std::byte>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data + index * row_stride);
  }
};

/// What a chain does to its running value, with its next operand or the product of the next two.
enum class Link : uint8_t { add, sub, mul, max, min, add_product };

/// None touches memory outside its operands, and a result may be one of the operands if that is
/// neither a splat nor one repeated row.
struct TileKernels {
  using Map = void (*)(const Tile& result, const Tile* operands, int64_t rows, int64_t columns);
  using Fold = float (*)(const float* x, int64_t count);

  /// Each is null for a function that has no vector form.
  Map (*map)(Fn fn, DType dtype);
  Map (*cast)(DType from, DType to);
  Fold (*fold)(Fn fn);
  /// Starts from the first operand.
  void (*chain)(const Tile& result, const Tile* operands, std::span<const Link> links, int64_t rows,
                int64_t columns);
  void (*normalize)(const Tile& result, const Tile& x, int64_t rows, int64_t columns,
                    double epsilon, bool centered);
  /// to[i * to_stride + j] = from[j * from_stride + i], for i below `rows` and j below `columns`.
  void (*transpose)(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                    int64_t rows, int64_t columns);
};

}  // namespace anyshape::cpu
