// The two sides of a float32 matmul, as the loops over its result walk them.
#pragma once

#include "cpu/tile.h"

namespace anyshape::cpu {

/// [..., rows, depth]. The micro-kernel reads it in place, whatever its strides.
class LeftMatrix {
 public:
  LeftMatrix(const Layout& layout, SizeProgram& sizes, Loops& loops);

  /// Fills in the left side of a product, from the block's first row and this depth on.
  void describe(const Block& block, int64_t first_depth, Product& product) const;

 private:
  Access access_;
  Slot depth_stride_;
};

/// [..., depth, columns], which has to be packed into panels on each call.
class RightMatrix {
 public:
  RightMatrix(const Layout& layout, SizeProgram& sizes, Loops& loops);

  Loops::Stream stream() const { return access_.stream(); }

  /// Packs a part of the matrix that belongs to the block's batch.
  void pack(const Block& block, int64_t first_depth, int64_t depth, int64_t first_column,
            int64_t columns, float* panels) const;

 private:
  Access access_;
  Slot depth_stride_;
  Slot column_stride_;
};

}  // namespace anyshape::cpu
