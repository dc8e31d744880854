// Rounds float32 weights, and packs them as NarrowLinear takes them.
#pragma once

#include <span>

#include "ir/ops/narrow_matmul.h"
#include "passes/constant_matrix.h"
#include "passes/constant_pool.h"

namespace anyshape {

struct PanelRecipe {
  Packing packing;
  /// What the left side is multiplied by, for each position along the depth. Empty for floats.
  std::span<const float> factors = {};
  bool is_rotated = false;  // Whether the left side is, as by RowCoding::int8.
  int32_t zero = 0;         // The left side's code for 0.
};

struct PackedWeights {
  Tensor panels;
  Tensor parameters;  // For int4.
  Tensor scales;      // For integers: what a column's code 1 stands for.
  Tensor offsets;  // For 8 bits and fewer: what to add to a column's sum, for the left side's zero.
  Tensor error;    // The relative L2 error of the rounding.
};

PackedWeights pack_weights(const ConstantMatrix& matrix, const PanelRecipe& recipe,
                           ConstantPool& pool);

/// The sum of squares of each row, and after these the largest magnitude, or NaN.
Tensor measure_rows(const ConstantMatrix& matrix, ConstantPool& pool);

}  // namespace anyshape
