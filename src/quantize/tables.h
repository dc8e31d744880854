#pragma once

#include "ir/builder.h"
#include "quantize/layers.h"
#include "quantize/precision.h"

namespace anyshape {

/// A gather of whole rows from a large constant matrix, such as embeddings.
struct Table {
  static std::optional<Table> at(const Node& node, ConstantPool& pool);

  const Node* node;
  /// Its columns are the table's rows, as they would be for a layer that is tied to it.
  ConstantMatrix columns;

  std::string name() const;
  bool is_tied_to(const Layer& layer) const;
  /// The rows that are asked for, made non-negative. A bad one fails as it did in the gather.
  Value* positions(Builder& b, ConstantPool& pool) const;
  /// The result from a table of 16-bit floats, or of int8 with a scale for each row.
  Value* look_up(Builder& b, Precision precision, ConstantPool& pool, double& error) const;
};

}  // namespace anyshape
