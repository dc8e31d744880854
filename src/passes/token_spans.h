// Building the part of a graph that finds, in each call, which tokens to compute.
#pragma once

#include "ir/builder.h"
#include "passes/rows_read.h"

namespace anyshape {

/// The masks and indices that the pickers go by.
std::vector<Value*> list_conditions(const RowsRead& rows);

/// For each example, the shortest stretch that holds all tokens that are picked, and all keys that
/// those can see. So padding at either end is left out, and holes are computed.
struct TokenSpans {
  /// All tokens are kept if one of `inputs` is not finite, since 0 times NaN is NaN.
  TokenSpans(Builder& b, const RowsRead& read, const std::vector<Value*>& inputs);

  Value* spans;    // [examples, 3], as Repack takes them.
  sym::Int count;  // Of the tokens in them.
  Value* is_kept;  // [examples, length]
  Value* rows;     // [examples, length]: a token's packed row, or else its example's first.
  Value* sources;  // [count]: the token of each packed row, counted through the examples.
};

}  // namespace anyshape
