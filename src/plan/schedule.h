#pragma once

#include "plan/backend.h"

namespace anyshape {

struct Buffer {
  enum class Kind : uint8_t { input, constant, temporary, output };
  Kind kind;
  Type type;
  size_t index = 0;  // Among the graph's inputs or outputs.
  int stage = 0;
  Tensor constant = {};

  sym::Int byte_count() const { return sym::product(type.shape) * size_of(type.dtype); }
};

/// The jobs that run a graph, in order, on buffers that have no addresses yet. Views and most
/// reshapes have become strides.
struct Schedule {
  struct Stage {
    std::vector<Job> jobs;
    std::optional<Layout> read;  // The size from data that ends the stage.
  };
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;
};

/// Every node that computes must be in a region.
Schedule make_schedule(const Graph& graph);

}  // namespace anyshape
