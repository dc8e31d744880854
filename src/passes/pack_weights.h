// Packing float32 weights into Linear's panels.
#pragma once

#include <span>

#include "passes/constant_matrix.h"
#include "passes/constant_pool.h"

namespace anyshape {

/// Matrices of one depth, side by side. All but the last fill whole panels.
Tensor pack_panels(std::span<const ConstantMatrix> matrices, ConstantPool& pool);

/// For panels of a 3 by 3 convolution, the third operand of Linear.
Tensor transform_for_winograd(const Tensor& panels, ConstantPool& pool);

}  // namespace anyshape
