// Builds a model once for each way through its forks.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace anyshape {

struct Ways {
  std::vector<Graph> built;
  /// For each way that cannot be built, a graph that tells its calls why. They have no outputs yet.
  std::vector<Graph> refusing;
};

/// `build` fills an empty graph. Throws its Error if no way can be built.
Ways build_each_way(const std::function<void(Graph&, Forks&)>& build);

/// The graphs in the order that a call tries them.
std::vector<Graph> all_graphs(Ways ways);

}  // namespace anyshape
