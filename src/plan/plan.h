#pragma once

#include <span>

#include "plan/backend.h"
#include "plan/profile.h"
#include "plan/schedule.h"

namespace anyshape {

/// One graph, ready to run at every size: a size program, buffer offsets and a list of kernels.
/// It never changes, so all that a call changes is in a Workspace.
class Plan {
 public:
  struct Workspace {
    struct Arena {
      std::shared_ptr<void> memory;
      int64_t capacity = 0;
    };
    SizeProgram::State sizes;
    std::vector<std::byte*> buffers;
    std::vector<Arena> arenas;
    std::vector<Tensor> returned;  // By buffer, during a call that has control flow.
    std::vector<Workspace> functions;
    Profile* profile = nullptr;  // If set, each kernel adds to it.
  };

  /// The graph and the back end must outlive the plan.
  Plan(const Graph& graph, const Backend& backend);

  const Graph& graph() const { return graph_; }
  const Schedule& schedule() const { return schedule_; }
  const SizeProgram& sizes() const { return sizes_; }
  /// The memory of all temporary tensors.
  const sym::Int& arena_bytes() const { return arena_bytes_; }

  Workspace make_workspace() const;

  /// Takes one of the graph's inputs, whose type, rank and fixed dims are already checked.
  void bind_input(size_t index, const Tensor& tensor, Workspace& workspace) const;
  /// Takes the values of a growth's two symbols. An output that is made in place is borrowed.
  void bind_growth(size_t index, int64_t room, bool wants_spare, Workspace& workspace) const;
  /// The length of a growth's output, after a call.
  int64_t grown_length(size_t index, const Workspace& workspace) const {
    return workspace.sizes.slots[static_cast<size_t>(grown_lengths_[index])];
  }
  /// Works out the sizes that follow from the inputs' shapes. Returns the check that fails, or
  /// null.
  const Check* enter(Workspace& workspace) const { return sizes_.run(0, workspace.sizes); }
  /// Runs the kernels, after enter() has passed. Returns a check on sizes from data that fails.
  const Check* run(Workspace& workspace, std::span<Tensor> outputs) const;

 private:
  struct Step {
    std::unique_ptr<Kernel> kernel;
    Slot element_count;
  };
  struct Output {
    size_t buffer;
    std::vector<Slot> dims;
    Slot byte_count;
    Slot is_in_place{};
    std::optional<size_t> extends = {};  // The input, if this is a growth.
  };
  struct Branch {
    const Schedule::Branch* scheduled;
    std::vector<std::vector<Slot>> operand_dims;
    size_t first_function;
  };
  struct Stage {
    std::vector<std::pair<size_t, Slot>> offsets;  // Of buffers in the arena.
    std::vector<Output> outputs;
    std::vector<Step> steps;
    std::vector<Branch> branches;
    Slot scratch_offset{};
    Slot arena_bytes{};
    Slot read_offset{};
  };

  void add_output(size_t buffer);
  void add_branch(const Schedule::Branch& scheduled, const Backend& backend, Stage& stage);
  Frame place_buffers(size_t stage, Workspace& workspace, std::span<Tensor> outputs) const;

  void run_stage(size_t stage, Workspace& workspace, std::span<Tensor> outputs) const;
  void profile_step(size_t stage, size_t step, const Frame& frame, Profile& profile) const;
  void run_branch(const Branch& branch, const Frame& frame, Workspace& workspace) const;
  /// Runs this plan as a function of control flow.
  std::vector<Tensor> call(const std::vector<Tensor>& inputs, Workspace& workspace) const;
  int64_t read_size(size_t stage, const Workspace& workspace) const;

  const Graph& graph_;
  Schedule schedule_;
  SizeProgram sizes_;
  std::vector<Stage> stages_;
  std::vector<Slot> grown_lengths_;
  std::vector<std::unique_ptr<Plan>> functions_;
  sym::Int arena_bytes_ = 0;
};

}  // namespace anyshape
