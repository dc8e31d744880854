#pragma once

#include "frontend/torch/node.h"

namespace anyshape::torch {

/// x[None, i, None, j] in the terms of Builder::gather and Builder::scatter. The indices keep their
/// own sizes: nothing is built for each element.
struct AdvancedIndex {
  /// `given` has null for None. A boolean tensor stands for the coordinates of its true elements.
  AdvancedIndex(Builder& b, const Value* x, const std::vector<Value*>& given);

  Shape shape;
  Shape index;
  std::vector<Value*> by_axis;
};

bool is_mask(const Value* index);
/// Requires that a mask has the sizes of x from this axis on.
void require_fit(Builder& b, const Value* mask, const Value* x, int64_t first_axis);

}  // namespace anyshape::torch
