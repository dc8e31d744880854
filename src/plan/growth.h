// Outputs that only append to an input, as a key/value cache does.
#pragma once

#include "ir/graph.h"

namespace anyshape {

/// The output is a concat that starts with the input, or with a prefix that may be all of it. Both
/// lie in memory as if the axis were longer than it is, so a caller that leaves room after the
/// input gets the output in place.
struct Growth {
  size_t input;
  size_t output;
  int64_t axis;
  const Node* concat;
  const Value* past;  // The input.

  /// Each call gives these two. They are 0 for a dense input and a dense output.
  sym::Int room;         // How long the axis is in the input's memory.
  sym::Int wants_spare;  // 1 to have room left in an output that needs new memory.

  /// Nothing of the input is ever overwritten, so a call that fails leaves it whole.
  sym::Bool is_in_place() const {
    return room > 0 && length() <= room && concat->input(0)->dim(axis) == past->dim(axis);
  }
  const sym::Int& length() const { return concat->output()->dim(axis); }
  /// The shapes of the memory.
  Type input_memory() const;
  Type output_memory() const;
};

/// No input or output is in two of them.
std::vector<Growth> find_growths(const Graph& graph);

}  // namespace anyshape
