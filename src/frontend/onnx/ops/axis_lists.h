// Lists of axes whose entries are sizes, because a model may give them on each call. Where they are
// constants, all of this folds away.
#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

/// Integers whose number may vary from call to call too. The entries past the length mean nothing.
struct List {
  Shape entries;
  sym::Int length;
};

/// The elements of an integer tensor. If their number varies, it must not exceed `most`.
List read_list(Builder& b, Value* x, int64_t most);
/// The same for a list that older opsets give as an attribute and newer ones as an input.
std::optional<List> read_list(Builder& b, const OnnxNode& node, std::string_view attribute,
                              size_t input, int64_t most);
/// For a length that decides a rank. The graph forks if it varies.
List with_fixed_length(Builder& b, const List& list);

/// The entries, checked and made non-negative. Those past the length are -1, which is no axis.
Shape checked_axes(Builder& b, const List& list, int64_t rank);

/// values[i] if axes[i] is this axis, and else the fallback.
sym::Int for_axis(Builder& b, int64_t axis, const Shape& axes, const Shape& values,
                  const sym::Int& fallback);
sym::Bool is_listed(int64_t axis, const Shape& axes);

/// The shape without these axes, or with axes of size 1 at these places of the result.
Shape without_axes(Builder& b, const Shape& shape, const Shape& axes);
Shape with_unit_axes(Builder& b, const Shape& shape, const Shape& axes);

}  // namespace anyshape::onnx
