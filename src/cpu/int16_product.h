#pragma once

#include "cpu/tile.h"

namespace anyshape::cpu {

/// Multiplies float32 rows by float32 panels after rounding both, as RowCoding::int16 does.
class Int16Product {
 public:
  /// For up to `rows` at a time. It is a multiple of kAlignment.
  static sym::Int scratch_bytes(int64_t rows, const sym::Int& depth, const sym::Int& columns);

  /// Rounds the panels in place.
  Int16Product(const Simd& simd, float* panels, int64_t rows, int64_t depth, int64_t columns,
               std::byte* scratch);

  /// Where the caller may put the rows.
  Tile spare() const {
    return {reinterpret_cast<std::byte*>(spare_), pitch_ * int64_t{sizeof(float)}};
  }
  /// Where the next one's scratch may start.
  std::byte* end() const { return reinterpret_cast<std::byte*>(end_); }

  /// A part of the panels along one axis. It starts at a multiple of kMaxLanes.
  struct Part {
    int64_t first;
    int64_t count;
  };
  /// Multiplies by that part of the panels. The result's rows are padded.
  void multiply(const Tile& left, int64_t rows, const Tile& result, Part depth, Part columns) const;

 private:
  const Simd& simd_;
  float* panels_;
  int64_t depth_;

  int64_t pitch_;  // Room for a row of the left side, as floats or as codes and a scale.
  int64_t* offsets_;
  float* column_scales_;
  float* row_scales_;
  float* ones_;
  float* row_;
  float* codes_;
  float* spare_;
  float* end_;
};

}  // namespace anyshape::cpu
