#include "cpu/matrix.h"

#include "base/dtype.h"
#include "base/strided.h"
#include "cpu/simd/prefetch.h"
#include "ir/ops/matmul.h"

namespace anyshape::cpu {
namespace {

static_assert(Linear::kPanelWidth == kMaxLanes);

/// A stream that moves with the batch alone.
Loops::Stream add_batch_axes(const Layout& layout, Loops& loops) {
  Shape strides = layout.strides;
  std::fill(strides.end() - 2, strides.end(), 0);
  return loops.add(layout.offset, layout.type.shape, std::move(strides));
}

}  // namespace

AxisWalk::AxisWalk(const Layout& layout, int64_t begin, int64_t end, SizeProgram& sizes) {
  Shape dims{1};
  Shape strides{0};
  for (int64_t axis = begin; axis < end; ++axis) {
    const sym::Int& dim = layout.type.shape[axis];
    if (dim.is(1)) continue;
    if (!dims.back().is(1) && !same(strides.back(), layout.strides[axis] * dim)) {
      dims.emplace_back(1);
      strides.emplace_back();
    }
    dims.back() = dims.back() * dim;
    strides.back() = layout.strides[axis];
  }
  dims_ = sizes.sizes(dims);
  for (const sym::Int& stride : strides) strides_.push_back(sizes.address(stride));
}

int64_t AxisWalk::offset(const Frame& frame, int64_t position) const {
  int64_t total = 0;
  for (size_t axis = dims_.size() - 1; axis > 0 && position > 0; --axis) {
    total += position % frame[dims_[axis]] * frame[strides_[axis]];
    position /= frame[dims_[axis]];
  }
  return total + position * frame[strides_[0]];
}

void AxisWalk::list_offsets(const Frame& frame, int64_t first, int64_t count,
                            int64_t* offsets) const {
  const int64_t length = last_dim(frame);
  const int64_t stride = last_stride(frame);
  for (int64_t done = 0; done < count;) {
    const int64_t start = offset(frame, first + done);
    const int64_t run = std::min(count - done, length - (first + done) % length);
    for (int64_t i = 0; i < run; ++i) offsets[done++] = start + i * stride;
  }
}

LeftMatrix::LeftMatrix(const Layout& layout, int64_t row_axes, SizeProgram& sizes)
    : buffer_(layout.buffer),
      size_(size_of(layout.type.dtype)),
      offset_(sizes.address(layout.offset)),
      rows_(layout, 0, row_axes, sizes),
      depth_(layout, row_axes, std::ssize(layout.strides), sizes),
      depth_size_(
          sizes.size(product(axes(layout.type.shape, row_axes, std::ssize(layout.strides))))) {}

void LeftMatrix::list_rows(const Frame& frame, int64_t first, std::span<int64_t> offsets) const {
  rows_.list_offsets(frame, first, std::ssize(offsets), offsets.data());
  for (int64_t& offset : offsets) offset *= size_;
}

int64_t LeftMatrix::select_depth(const Frame& frame, int64_t first, int64_t most,
                                 std::span<int64_t> runs, Product& product) const {
  const int64_t length = std::max<int64_t>(run_length(frame), 1);
  const int64_t left = frame[depth_size_] - first;
  int64_t count = 1;
  if (length <= most && left > 0) {
    product.depth = length;
    count = std::min({std::ssize(runs), most / length, left / length});
  } else {
    product.depth = std::min({most, length - first % length, left});
  }
  for (int64_t i = 0; i < count; ++i) runs[i] = depth_.offset(frame, first + i * length) * size_;
  product.a = data(frame);
  product.a_runs = runs.first(count);
  product.a_step = depth_.last_stride(frame) * size_;
  return count * product.depth;
}

void LeftMatrix::copy(const Frame& frame, std::span<const int64_t> rows, int64_t first,
                      int64_t count, const Tile& to) const {
  const int64_t length = run_length(frame);
  for (int64_t done = 0, part = 0; done < count; done += part) {
    part = std::min(count - done, length - (first + done) % length);
    const std::byte* from = data(frame) + depth_.offset(frame, first + done) * size_;
    for (size_t row = 0; row < rows.size(); ++row)
      copy_row(to.row(row) + done * size_, from + rows[row], depth_.last_stride(frame) * size_,
               part, size_);
  }
}

Tile LeftMatrix::load(const Frame& frame, std::span<const int64_t> offsets,
                      const Tile& spare) const {
  const int64_t stride = offsets.size() > 1 ? offsets[1] - offsets[0] : 0;
  const auto breaks_step = [&](int64_t a, int64_t b) { return b - a != stride; };
  if (has_contiguous_runs(frame) && run_length(frame) == depth(frame) &&
      std::ranges::adjacent_find(offsets, breaks_step) == offsets.end())
    return {data(frame) + offsets[0], stride};
  copy(frame, offsets, 0, depth(frame), spare);
  return spare;
}

RightMatrix::RightMatrix(const Layout& layout, SizeProgram& sizes, const Simd& simd, Loops& loops)
    : simd_(simd),
      access_(layout, add_batch_axes(layout, loops)),
      depth_stride_(sizes.address(layout.strides.end()[-2])),
      column_stride_(sizes.address(layout.strides.back())) {}

const float* RightMatrix::address(const Block& block, int64_t depth, int64_t column) const {
  const int64_t offset = block.locate(stream()).offset + depth * block.frame[depth_stride_] +
                         column * block.frame[column_stride_];
  return reinterpret_cast<const float*>(access_.address(block.frame, offset));
}

Panels RightMatrix::pack(const Block& block, int64_t first_depth, int64_t depth,
                         int64_t first_column, int64_t columns, float* panels) const {
  const int64_t depth_stride = block.frame[depth_stride_];
  const int64_t column_stride = block.frame[column_stride_];
  const float* from = address(block, first_depth, first_column);
  const Panels packed{reinterpret_cast<const std::byte*>(panels), depth * Panels::kRowBytes};
  if (depth_stride != 1) {
    Linear::pack(panels, reinterpret_cast<const std::byte*>(from), depth, columns, depth_stride,
                 column_stride);
    return packed;
  }
  for (int64_t done = 0; done < columns; done += kMaxLanes, panels += depth * kMaxLanes) {
    const int64_t width = std::min(kMaxLanes, columns - done);
    if (width < kMaxLanes) std::fill_n(panels, depth * kMaxLanes, 0.0F);
    simd_.transpose(panels, kMaxLanes, from + done * column_stride, column_stride, depth, width);
  }
  return packed;
}

void RightMatrix::fetch(const Block& block, int64_t first_depth, int64_t depth,
                        int64_t first_column, int64_t columns) const {
  const int64_t size = access_.element_size();
  const float* first = address(block, first_depth, first_column);
  if (block.frame[depth_stride_] == 1)
    fetch_rows(first, columns, block.frame[column_stride_] * size, depth * size);
  if (block.frame[column_stride_] == 1)
    fetch_rows(first, depth, block.frame[depth_stride_] * size, columns * size);
}

bool RightMatrix::select_in_place(const Block& block, int64_t first_depth, int64_t first_column,
                                  Product& product) const {
  // The micro-kernel reads whole vectors, and counts its steps by this stride.
  if (block.frame[column_stride_] != 1 || block.frame[depth_stride_] == 0 ||
      product.columns % kMaxLanes != 0)
    return false;
  product.b = {reinterpret_cast<const std::byte*>(address(block, first_depth, first_column)),
               Panels::kRowBytes, block.frame[depth_stride_] * access_.element_size()};
  return true;
}

}  // namespace anyshape::cpu
