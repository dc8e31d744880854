// Forming regions.
//
// A region has one result, and a node joins only when all its readers have. So no work is repeated
// and no cycle can form. Every value inside has the region's shape, or that shape with a last axis
// of 1 for a value that exists once per row.
#pragma once

#include "ir/graph.h"

namespace anyshape {

struct Group {
  const Node* root;
  std::vector<const Node*> members;  // The root among them.
};

class GroupFinder {
 public:
  GroupFinder(const Graph& graph, size_t max_nodes)
      : uses_(count_uses(graph)), max_nodes_(max_nodes) {}

  /// The root and what can run with it, tile by tile. That includes at most one other matmul, and
  /// then row operations only if `whole_rows` says that its tiles will span whole rows.
  Group grow(const Node& root, bool whole_rows) const;

 private:
  /// The nodes from `x` back to a matmul, if all their other operands are views, as scales and a
  /// bias are. They stay together.
  std::vector<const Node*> find_layer(const Value* x) const;

  std::unordered_map<const Value*, int> uses_;
  size_t max_nodes_;
};

/// Whether the node does work, unlike a view or a constant, and is not a region yet.
bool needs_region(const Node& node);

/// Replaces each group with a region. No node may be in two groups.
void outline(Graph& graph, const std::vector<Group>& groups);

}  // namespace anyshape
