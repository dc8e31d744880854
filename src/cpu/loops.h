#pragma once

#include <array>
#include <optional>

#include "plan/backend.h"

namespace anyshape::cpu {

/// The loops of a kernel: outer axes, then rows, then columns. A stream is an address that moves
/// with them, such as that of an operand.
///
/// Add every stream, then merge, then bind. After that it is ready to run.
class Loops {
 public:
  using Stream = size_t;

  /// The two axes that a rectangle spans. Any after that of its columns have size 1.
  struct Plane {
    int64_t row_axis;
    int64_t column_axis;
  };
  /// The first element of a rectangle.
  struct Position {
    std::array<int64_t, kMaxRank + 2> coordinates;
    Plane plane;
  };
  /// A stream at a position. Everything counts elements.
  struct Cursor {
    int64_t offset;
    int64_t row_stride;
    int64_t column_stride;
  };

  explicit Loops(Shape dims) : dims_(std::move(dims)) {}

  /// `dims` are those of the strides. Where one is 1, the stream stands still.
  Stream add(const sym::Int& offset, const Shape& dims, Shape strides);
  Stream add(const Layout& layout) { return add(layout.offset, layout.type.shape, layout.strides); }

  /// Makes an axis the rows.
  void move_to_rows(int64_t axis);
  /// Drops the axes after this one, which all have size 1.
  void end_at(int64_t axis);
  /// Joins neighbouring axes that every stream walks as one. The last `kept` axes stay as they are.
  void merge(int64_t kept);
  /// Makes the rows an outer axis if this stream moves with them.
  void hold_still_along_rows(Stream stream);
  void bind(SizeProgram& sizes);

  const sym::Int& column_count() const { return dims_.back(); }
  /// How many streams may jump from each column to the next.
  int64_t count_strided() const;
  int64_t rank() const { return std::ssize(dims_); }
  bool moves_along(Stream stream, int64_t axis) const { return !strides_[stream][axis].is(0); }
  /// How many outer positions in a row find all these streams at one place.
  sym::Int count_still(const std::vector<Stream>& streams) const;
  int64_t dim(const Frame& frame, int64_t axis) const { return frame[dim_slots_[axis]]; }
  int64_t stride(const Frame& frame, Stream stream, int64_t axis) const {
    return frame[stream_slots_[stream * (rank() + 1) + axis]];
  }
  /// If a stream jumps along this axis: an earlier one that it is contiguous along.
  std::optional<int64_t> find_transposed(const Frame& frame, int64_t axis) const;

  int64_t outer_count(const Frame& frame) const { return frame[outer_count_]; }
  int64_t rows(const Frame& frame) const { return frame[dim_slots_.end()[-2]]; }
  int64_t columns(const Frame& frame) const { return frame[dim_slots_.back()]; }

  Position position(const Frame& frame, int64_t outer, int64_t row, int64_t column) const {
    return position(frame, outer, row, column, {rank() - 2, rank() - 1});
  }
  /// In any plane. `outer` numbers the positions along the other axes.
  Position position(const Frame& frame, int64_t outer, int64_t row, int64_t column,
                    Plane plane) const;
  void move(Position& position, int64_t row, int64_t column) const {
    position.coordinates[position.plane.row_axis] = row;
    position.coordinates[position.plane.column_axis] = column;
  }

  Cursor locate(Stream stream, const Frame& frame, const Position& position) const {
    const size_t rank = dim_slots_.size();
    const Slot* slots = &stream_slots_[stream * (rank + 1)];
    int64_t offset = frame[slots[rank]];
    for (size_t axis = 0; axis < rank; ++axis)
      offset += position.coordinates[axis] * frame[slots[axis]];
    return {offset, frame[slots[position.plane.row_axis]],
            frame[slots[position.plane.column_axis]]};
  }

 private:
  void insert_unit_axis(int64_t axis);
  void erase_axis(int64_t axis);

  Shape dims_;
  std::vector<Shape> strides_;
  Shape offsets_;

  std::vector<Slot> dim_slots_;
  std::vector<Slot> stream_slots_;  // For each stream, its strides and then its offset.
  Slot outer_count_{};
};

}  // namespace anyshape::cpu
