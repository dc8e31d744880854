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

/// A rectangle of elements anywhere in memory. Its strides count elements.
struct Strided {
  const std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// What a chain does to its running value, with its next operand or the product of the next two.
enum class Link : uint8_t { add, sub, mul, max, min, add_product };

/// None touches memory outside its operands, and a result may be one of the operands if that is
/// neither a splat nor one repeated row.
struct TileKernels {
  using Map = void (*)(const Tile& result, const Tile* operands, int64_t rows, int64_t columns);
  using Fold = float (*)(const float* x, int64_t count);
  using Copy = void (*)(const Tile& result, const Strided& source, int64_t rows, int64_t columns);

  /// Each is null for a function that has no vector form.
  Map (*map)(Fn fn, DType dtype);
  Map (*cast)(DType from, DType to);
  /// The plain loop, in wider vectors.
  ElementLoop (*loop)(Fn fn, DType dtype);
  ElementLoop (*cast_loop)(DType from, DType to);
  Fold (*fold)(Fn fn);
  /// These three take one tile of float32 that is no splat. The first gives a splat for each row,
  /// and the second folds all the rows into the result's one.
  Map (*fold_rows)(Fn fn);
  Map (*fold_columns)(Fn fn);
  Map (*scan)(Fn fn);

  /// Starts from the first operand.
  void (*chain)(const Tile& result, const Tile* operands, std::span<const Link> links, int64_t rows,
                int64_t columns);
  void (*normalize)(const Tile& result, const Tile& x, int64_t rows, int64_t columns,
                    double epsilon, bool centered);
  /// to[i * to_stride + j] = from[j * from_stride + i], for i below `rows` and j below `columns`.
  void (*transpose)(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                    int64_t rows, int64_t columns);
  /// By the size of an element. The result does not overlap the source.
  Copy (*copy)(int64_t size);
  /// Picks elements of 4 bytes at the same offsets in each row of the table, for as long as
  /// neighbours lie within a vector. Returns how many columns that was.
  int64_t (*pick_nearby)(const Tile& result, const Strided& table, const int64_t* offsets,
                         int64_t rows, int64_t columns);
  /// The position of the first NaN, or else of the first greatest element. There is at least one.
  int64_t (*find_greatest)(const float* x, int64_t count);
  /// Writes, in order, some positions among which are the first `wanted` of a sort. Returns how
  /// many, or 0 to decline. There is room for `count`.
  int64_t (*shortlist)(int32_t* positions, const float* x, int64_t count, int64_t wanted,
                       bool descending);
};

}  // namespace anyshape::cpu
