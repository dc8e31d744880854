// Operations on sequences of tensors. A negative position counts from the end.
#pragma once

#include "frontend/onnx/items.h"
#include "ir/builder.h"

namespace anyshape::onnx {

sym::Int length_of(Builder& b, const Sequence& sequence);
/// Whether it has no element on any call.
bool is_always_empty(const Sequence& sequence);

/// The same elements in the form that fits any sequence. Throws Error if their ranks differ.
Packed pack(Builder& b, const Sequence& sequence);
/// What the elements of two sequences share. Throws Error if their ranks differ.
std::optional<SharedDims> shared_by_both(const std::optional<SharedDims>& a,
                                         const std::optional<SharedDims>& b);

Value* element_at(Builder& b, const Sequence& sequence, const sym::Int& position);
Sequence insert_at(Builder& b, const Sequence& sequence, const sym::Int& position, Value* x);
Sequence erase_at(Builder& b, const Sequence& sequence, const sym::Int& position);
/// The elements of one and then those of the other.
Sequence chain(Builder& b, const Sequence& first, const Sequence& second);

/// The slices of x along an axis, without that axis.
Sequence unstack(Builder& b, Value* x, int64_t axis);
/// The pieces of x along an axis, for a vector of lengths.
Sequence split_by_lengths(Builder& b, Value* x, int64_t axis, Value* lengths);
/// As numpy.stack if `adds_axis`, and else as numpy.concatenate. The axis may count from the end.
Value* join_elements(Builder& b, const Sequence& sequence, int64_t axis, bool adds_axis);

}  // namespace anyshape::onnx
