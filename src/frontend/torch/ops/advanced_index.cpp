#include "frontend/torch/ops/advanced_index.h"

#include <algorithm>

#include "ir/compose/ordering.h"
#include "ir/index_map.h"

namespace anyshape::torch {

bool is_mask(const Value* index) {
  return index != nullptr && (index->dtype() == DType::boolean || index->dtype() == DType::u8);
}

void require_fit(Builder& b, const Value* mask, const Value* x, int64_t first_axis) {
  if (mask->rank() == 0) decline("It has a boolean scalar as an index.");
  if (first_axis + mask->rank() > x->rank()) fail("It has too many indices.");
  for (int64_t axis = 0; axis < mask->rank(); ++axis) {
    b.require(mask->dim(axis) == x->dim(first_axis + axis),
              "has a mask of size {} for an axis of size {}",
              {mask->dim(axis), x->dim(first_axis + axis)});
  }
}

AdvancedIndex::AdvancedIndex(Builder& b, const Value* x, const std::vector<Value*>& given) {
  for (Value* entry : given) {
    if (is_mask(entry)) require_fit(b, entry, x, std::ssize(by_axis));
    for (Value* one : is_mask(entry) ? nonzero(b, entry) : std::vector{entry})
      by_axis.push_back(one);
  }
  if (std::ssize(by_axis) > x->rank()) fail("It has too many indices.");
  by_axis.resize(x->rank());
  Shape picked;
  Axes indexed;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (by_axis[axis] == nullptr) continue;
    picked = b.broadcast_shapes(picked, by_axis[axis]->shape());
    indexed.push_back(axis);
  }
  if (indexed.empty()) decline("It has no index.");
  // The picked axes take the place of the indexed ones if those are neighbours, and else come
  // first.
  const int64_t place = indexed.back() - indexed[0] + 1 == std::ssize(indexed) ? indexed[0] : 0;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (axis == place) shape = concatenated(shape, picked);
    index.push_back(by_axis[axis] != nullptr ? sym::Int(0) : index_symbol(std::ssize(shape)));
    if (by_axis[axis] == nullptr) shape.push_back(x->dim(axis));
  }
  const int64_t trailing = std::ssize(shape) - place - std::ssize(picked);
  for (const int64_t axis : indexed) {
    by_axis[axis] = b.unsqueeze(
        by_axis[axis], axes_between(by_axis[axis]->rank(), by_axis[axis]->rank() + trailing));
  }
}

}  // namespace anyshape::torch
