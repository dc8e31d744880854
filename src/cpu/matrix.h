// The two sides of a float32 matmul, as the loops over its result walk them.
#pragma once

#include "cpu/tile.h"

namespace anyshape::cpu {

/// Axes of a layout, merged where they can be, for walking in row-major order.
class AxisWalk {
 public:
  AxisWalk(const Layout& layout, int64_t begin, int64_t end, SizeProgram& sizes);

  int64_t last_dim(const Frame& frame) const { return frame[dims_.back()]; }
  int64_t last_stride(const Frame& frame) const { return frame[strides_.back()]; }
  int64_t offset(const Frame& frame, int64_t position) const;
  void list_offsets(const Frame& frame, int64_t first, int64_t count, int64_t* offsets) const;

 private:
  std::vector<Slot> dims_;
  std::vector<Slot> strides_;
};

/// [rows..., depth...]. The micro-kernel reads it in place, whatever its strides. With several axes
/// on both sides, it is the windows of a convolution.
class LeftMatrix {
 public:
  /// The first `row_axes` axes count the rows, batches included.
  LeftMatrix(const Layout& layout, int64_t row_axes, SizeProgram& sizes);

  /// The depth comes in runs of this length, each of which is evenly spaced.
  int64_t run_length(const Frame& frame) const { return depth_.last_dim(frame); }
  int64_t depth(const Frame& frame) const { return frame[depth_size_]; }
  std::byte* data(const Frame& frame) const {
    return frame.buffers[buffer_] + frame[offset_] * size_;
  }
  int64_t element_size() const { return size_; }
  bool has_contiguous_runs(const Frame& frame) const { return depth_.last_stride(frame) == 1; }
  bool has_whole_words(const Frame& frame) const {
    return has_contiguous_runs(frame) && run_length(frame) * size_ % sizeof(float) == 0;
  }

  /// The offsets in bytes of the rows from `first` on.
  void list_rows(const Frame& frame, int64_t first, std::span<int64_t> offsets) const;
  /// Points a product at the depth from `first` on: at most `most` of it, in as many whole runs as
  /// `runs` has room for, or else a part of one. Returns how much that is.
  int64_t select_depth(const Frame& frame, int64_t first, int64_t most, std::span<int64_t> runs,
                       Product& product) const;

  /// Copies a part of the depth, of the rows at the offsets that list_rows() gave.
  void copy(const Frame& frame, std::span<const int64_t> rows, int64_t first, int64_t count,
            const Tile& to) const;
  /// The whole rows at these offsets, in place or else in `spare`.
  Tile load(const Frame& frame, std::span<const int64_t> offsets, const Tile& spare) const;

 private:
  size_t buffer_;
  int64_t size_;
  Slot offset_;
  AxisWalk rows_;
  AxisWalk depth_;
  Slot depth_size_;
};

/// [..., depth, columns], which is not packed ahead of the call.
class RightMatrix {
 public:
  RightMatrix(const Layout& layout, SizeProgram& sizes, const Simd& simd, Loops& loops);

  Loops::Stream stream() const { return access_.stream(); }

  /// Packs a part of the matrix that belongs to the block's batch.
  Panels pack(const Block& block, int64_t first_depth, int64_t depth, int64_t first_column,
              int64_t columns, float* panels) const;
  /// Starts to fetch that part.
  void fetch(const Block& block, int64_t first_depth, int64_t depth, int64_t first_column,
             int64_t columns) const;
  /// Points a product at that part as it lies in memory, if the micro-kernel can read it there.
  bool select_in_place(const Block& block, int64_t first_depth, int64_t first_column,
                       Product& product) const;

 private:
  const float* address(const Block& block, int64_t depth, int64_t column) const;

  const Simd& simd_;
  Access access_;
  Slot depth_stride_;
  Slot column_stride_;
};

}  // namespace anyshape::cpu
