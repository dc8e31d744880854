#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace anyshape {

/// Looks ahead at how each value is read, to find where writing it saves a copy later.
class Placement {
 public:
  explicit Placement(const Graph& graph);

  /// Strides under which the one transpose that reads the value is dense, as when attention merges
  /// its heads. Null if there are none.
  const Shape* strides(const Value* x) const;
  /// The one concat that reads the value, if the value can be computed right into it.
  const Node* concat(const Value* x) const;
  /// Whether a reshape only merges the last axes of the left side of matmuls, which can read them
  /// as they are.
  bool is_only_matmul_depth(const Node& reshape) const;
  /// Whether the value has a buffer to itself, and nothing but one node reads it, once.
  bool is_spare(const Value* x) const;

 private:
  void prefer_dense(const Value* x);

  std::unordered_map<const Value*, std::vector<const Node*>> readers_;  // Null for an output.
  std::unordered_map<const Value*, Shape> strides_;
};

}  // namespace anyshape
