#include <algorithm>
#include <unordered_set>

#include "passes/passes.h"

namespace anyshape {

bool RemoveDeadCode::run(Graph& graph) const {
  std::unordered_set<const Node*> live;
  live.reserve(graph.nodes().size());
  for (const Value* output : graph.outputs()) live.insert(output->node());
  Graph::Nodes nodes = graph.take_nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    // Checks may depend on a size that a node defines.
    if (!(*node)->op().defined_symbols().empty()) live.insert(node->get());
    if (!live.contains(node->get())) continue;
    for (const Value* input : (*node)->inputs()) live.insert(input->node());
  }
  for (auto& node : nodes) {
    if (live.contains(node.get())) graph.put(std::move(node), std::identity());
  }
  return graph.nodes().size() != nodes.size();
}

}  // namespace anyshape
