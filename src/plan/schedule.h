#pragma once

#include "ir/ops/control.h"
#include "plan/backend.h"
#include "plan/growth.h"

namespace anyshape {

struct Buffer {
  /// One that is `returned` is a result of control flow, which allocates it.
  enum class Kind : uint8_t { input, constant, temporary, output, returned };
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
  /// Control flow. Its operands are dense.
  struct Branch {
    const Control* op;
    size_t position;  // It runs before the job of this number.
    std::vector<Layout> operands;
    std::vector<size_t> results;
  };
  /// A size from data: an element, or the size of an axis of a returned buffer.
  struct Read {
    Layout layout;
    std::optional<int64_t> axis = {};
  };
  struct Stage {
    std::vector<Job> jobs;
    std::vector<Branch> branches;
    std::optional<Read> read;  // It ends the stage.
  };
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;
  std::vector<Growth> growths;  // Their buffers have the types of their memory.
};

/// Every node that computes must be in a region.
Schedule make_schedule(const Graph& graph);

}  // namespace anyshape
