// Where the tokens of a batch lie in a tensor.
#pragma once

#include <optional>

#include "ir/axes.h"
#include "ir/graph.h"

namespace anyshape {

/// The position along each axis of a value of the token at position $1 of example $0. That is one
/// of the two, or a flat count of both. It is 0 for the other axes, which make up the token's row.
struct TokenAxes {
  Shape index;

  bool is_row_axis(int64_t axis) const { return index[axis].is(0); }
  /// The entries for the axes of a row.
  Shape of_row(const Shape& list) const;
  /// The index, with the axes of a row as $first, $(first + 1) and so on.
  Shape with_row(int64_t first) const;
  /// The number of an axis of a row, in a packed tensor. That has the tokens along its first axis.
  int64_t packed_axis(int64_t axis) const;
};

/// A batch of `examples` by `length` tokens.
struct Tokens {
  sym::Int examples;
  sym::Int length;

  /// $0, or 0 in a batch of one.
  sym::Int example() const;
  /// If these axes of the shape hold each token once.
  std::optional<TokenAxes> along(const Shape& shape, const Axes& axes) const;
  /// If this index, in which $2 and up are positions in a row, reaches each token of the shape
  /// once.
  std::optional<TokenAxes> at(const Shape& shape, const Shape& index) const;
};

}  // namespace anyshape
