#include <unordered_set>

#include "passes/passes.h"
#include "passes/regions.h"

namespace anyshape {

bool FuseRegions::run(Graph& graph) const {
  const GroupFinder finder(graph, max_nodes);
  std::vector<Group> groups;
  std::unordered_set<const Node*> taken;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (taken.contains(node->get()) || !needs_region(**node)) continue;
    groups.push_back(finder.grow(**node, false));
    taken.insert(groups.back().members.begin(), groups.back().members.end());
  }
  outline(graph, groups);
  return !groups.empty();
}

}  // namespace anyshape
