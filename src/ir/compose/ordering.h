// Sorting, and the operations whose result's size depends on data.
#pragma once

#include "ir/builder.h"

namespace anyshape {

/// The positions of the first `count` elements along an axis, after a stable sort.
Value* arg_sort(Builder& b, Value* x, int64_t axis, const sym::Int& count, bool descending);
/// The first position of the greatest or least element, or of a NaN. The axis stays, with size 1.
Value* arg_extreme(Builder& b, Value* x, int64_t axis, bool greatest);

/// For each axis, the coordinates of the elements that are not zero, in row-major order.
std::vector<Value*> nonzero(Builder& b, Value* x);

struct Runs {
  Value* starts;   // The position of each run's first element.
  Value* numbers;  // For each element, the run that it is in.
  Value* lengths;
};
/// The runs of equal neighbours along the first axis.
Runs find_runs(Builder& b, Value* x);

struct Unique {
  Value* first;    // Where each distinct element first appears, in the order of their values.
  Value* inverse;  // For each element, its place in `first`.
  Value* counts;
};
/// The distinct elements of a vector, or the distinct slices along the first axis of a tensor.
Unique unique(Builder& b, Value* x);

}  // namespace anyshape
