#include "cpu/matrix.h"

#include "ir/ops/matmul.h"

namespace anyshape::cpu {
namespace {

static_assert(Linear::kPanelWidth == kMaxLanes);

/// A stream that stands still along the last `count` axes.
Loops::Stream add_leading_axes(const Layout& layout, int64_t count, Loops& loops) {
  Shape strides = layout.strides;
  std::fill(strides.end() - count, strides.end(), 0);
  return loops.add(layout.offset, layout.type.shape, std::move(strides));
}

}  // namespace

LeftMatrix::LeftMatrix(const Layout& layout, SizeProgram& sizes, Loops& loops)
    : access_(layout, add_leading_axes(layout, 1, loops)),
      depth_stride_(sizes.address(layout.strides.back())) {}

void LeftMatrix::describe(const Block& block, int64_t first_depth, Product& product) const {
  const Loops::Cursor at = block.locate(access_.stream());
  product.rows = block.rows;
  product.a_row_stride = at.row_stride;
  product.a_depth_stride = block.frame[depth_stride_];
  product.a = reinterpret_cast<const float*>(
      access_.address(block.frame, at.offset + first_depth * product.a_depth_stride));
}

RightMatrix::RightMatrix(const Layout& layout, SizeProgram& sizes, Loops& loops)
    : access_(layout, add_leading_axes(layout, 2, loops)),
      depth_stride_(sizes.address(layout.strides.end()[-2])),
      column_stride_(sizes.address(layout.strides.back())) {}

void RightMatrix::pack(const Block& block, int64_t first_depth, int64_t depth, int64_t first_column,
                       int64_t columns, float* panels) const {
  const int64_t depth_stride = block.frame[depth_stride_];
  const int64_t column_stride = block.frame[column_stride_];
  const int64_t offset =
      block.locate(stream()).offset + first_depth * depth_stride + first_column * column_stride;
  Linear::pack(panels, access_.address(block.frame, offset), depth, columns, depth_stride,
               column_stride);
}

}  // namespace anyshape::cpu
