#include "cpu/loops.h"

#include <algorithm>

namespace anyshape::cpu {

Loops::Stream Loops::add(const sym::Int& offset, const Shape& dims, Shape strides) {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis].is(1)) strides[axis] = 0;
  }
  strides_.push_back(std::move(strides));
  offsets_.push_back(offset);
  return offsets_.size() - 1;
}

void Loops::insert_unit_axis(int64_t axis) {
  dims_.insert(dims_.begin() + axis, 1);
  for (Shape& strides : strides_) strides.insert(strides.begin() + axis, 0);
}

void Loops::erase_axis(int64_t axis) {
  dims_.erase(dims_.begin() + axis);
  for (Shape& strides : strides_) strides.erase(strides.begin() + axis);
}

void Loops::move_to_rows(int64_t axis) {
  const auto rotate = [&](Shape& shape) {
    std::rotate(shape.begin() + axis, shape.begin() + axis + 1, shape.end() - 1);
  };
  rotate(dims_);
  std::ranges::for_each(strides_, rotate);
}

void Loops::end_at(int64_t axis) {
  while (rank() > axis + 1) erase_axis(axis + 1);
}

void Loops::merge(int64_t kept) {
  for (int64_t axis = std::ssize(dims_) - kept - 1; axis >= 0; --axis) {
    const auto continues = [&](const Shape& strides) {
      return same(strides[axis], strides[axis + 1] * dims_[axis + 1]);
    };
    if (dims_[axis].is(1)) {
      erase_axis(axis);
    } else if (axis + 1 < std::ssize(dims_) - kept && std::ranges::all_of(strides_, continues)) {
      dims_[axis + 1] = dims_[axis] * dims_[axis + 1];
      erase_axis(axis);
    }
  }
  while (dims_.size() < 2) insert_unit_axis(0);
}

void Loops::hold_still_along_rows(Stream stream) {
  if (!strides_[stream].end()[-2].is(0)) insert_unit_axis(std::ssize(dims_) - 1);
}

sym::Int Loops::count_still(const std::vector<Stream>& streams) const {
  sym::Int count = 1;
  for (int64_t axis = rank() - 3; axis >= 0; --axis) {
    if (std::ranges::any_of(streams, [&](Stream stream) { return moves_along(stream, axis); }))
      break;
    count = count * dims_[axis];
  }
  return count;
}

int64_t Loops::count_strided() const {
  return std::ranges::count_if(strides_, [](const Shape& strides) {
    const sym::Int& stride = strides.back();
    // A dim that may broadcast has the stride select(dim == 1, 0, 1).
    return !stride.is(0) && !stride.is(1) && stride.kind() != sym::Kind::select;
  });
}

std::optional<int64_t> Loops::find_transposed(const Frame& frame, int64_t axis) const {
  for (Stream stream = 0; stream < offsets_.size(); ++stream) {
    if (std::abs(stride(frame, stream, axis)) <= 1) continue;
    for (int64_t other = axis - 1; other >= 0; --other) {
      if (stride(frame, stream, other) == 1 && dim(frame, other) > 1) return other;
    }
  }
  return std::nullopt;
}

void Loops::bind(SizeProgram& sizes) {
  dim_slots_ = sizes.sizes(dims_);
  outer_count_ = sizes.size(sym::product(axes(dims_, 0, std::ssize(dims_) - 2)));
  // No kernel reads this, but once it fits, no count of tiles can overflow.
  sizes.size(sym::product(dims_));
  for (size_t stream = 0; stream < offsets_.size(); ++stream) {
    for (const sym::Int& stride : strides_[stream]) stream_slots_.push_back(sizes.address(stride));
    stream_slots_.push_back(sizes.address(offsets_[stream]));
  }
}

Loops::Position Loops::position(const Frame& frame, int64_t outer, int64_t row, int64_t column,
                                Plane plane) const {
  Position result;
  result.plane = plane;
  for (int64_t axis = plane.column_axis + 1; axis < rank(); ++axis) result.coordinates[axis] = 0;
  const int64_t first = plane.row_axis == 0 ? 1 : 0;
  for (int64_t axis = plane.column_axis - 1; axis > first; --axis) {
    if (axis == plane.row_axis) continue;
    result.coordinates[axis] = outer % frame[dim_slots_[axis]];
    outer /= frame[dim_slots_[axis]];
  }
  result.coordinates[first] = outer;
  move(result, row, column);
  return result;
}

}  // namespace anyshape::cpu
