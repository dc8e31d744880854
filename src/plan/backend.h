// All that a plan knows of a device.
#pragma once

#include <memory>
#include <string>

#include "plan/layout.h"
#include "plan/size_program.h"

namespace anyshape {

/// The sizes and memory of one call.
struct Frame {
  const int64_t* slots;
  std::byte* const* buffers;
  std::byte* scratch;  // Aligned to kAlignment, and the running kernel's alone.

  int64_t operator[](Slot slot) const { return slots[static_cast<size_t>(slot)]; }
};

/// The body of a region, and where its operands and result lie. A body with no nodes is a copy.
/// The result never overlaps an operand, except that of a scatter, which already holds its table.
/// The left side of a matmul may have its last axis split into several.
struct Job {
  std::shared_ptr<const Graph> body;
  std::vector<Layout> operands;
  Layout result;
  sym::Bool is_needed = true;
  /// The packed weights of the next job that has some, which a kernel may start to fetch.
  std::optional<Layout> next_weights = {};

  /// The layout of one of the body's inputs.
  const Layout& layout_of(const Value* input) const;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Allocates nothing, and may run in many calls at once. The result has at least one element.
  virtual void run(const Frame& frame) const = 0;
  virtual sym::Int scratch_bytes() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// The kernel may refer to the job's body and to this back end.
  virtual std::unique_ptr<Kernel> make_kernel(const Job& job, SizeProgram& sizes) const = 0;
};

}  // namespace anyshape
