#include "plan/plan.h"

#include <algorithm>

#include <array>
#include "anyshape/error.h"
#include "base/memory.h"
#include "plan/arena.h"

namespace anyshape {
namespace {

std::vector<int64_t> values_of(const std::vector<Slot>& slots, const Frame& frame) {
  std::vector<int64_t> values(slots.size());
  std::ranges::transform(slots, values.begin(), [&](Slot slot) { return frame[slot]; });
  return values;
}

}  // namespace

Plan::Plan(const Graph& graph, const Backend& backend)
    : graph_(graph),
      schedule_(make_schedule(graph)),
      sizes_(graph),
      stages_(schedule_.stages.size()) {
  for (const Growth& growth : schedule_.growths) {
    sizes_.add_input({growth.room, growth.wants_spare});
    grown_lengths_.push_back(sizes_.size(growth.length()));
  }
  const ArenaLayout layout = lay_out_arenas(schedule_, graph.facts());
  for (size_t index = 0; index < stages_.size(); ++index) {
    Stage& stage = stages_[index];
    const ArenaLayout::Arena& arena = layout.arenas[index];
    for (const ArenaLayout::Place& place : arena.places)
      stage.offsets.emplace_back(place.buffer, sizes_.size(place.offset));

    sym::Int scratch = 0;
    sym::ExprMap<bool> seen;
    for (const Job& job : schedule_.stages[index].jobs) {
      const sym::Int count = select(job.is_needed, product(job.result.type.shape), 0);
      stage.steps.push_back({backend.make_kernel(job, sizes_), sizes_.size(count)});
      const sym::Int bytes = stage.steps.back().kernel->scratch_bytes();
      if (seen.emplace(bytes, true).second) scratch = sym::max(scratch, bytes);
    }
    stage.scratch_offset = sizes_.size(arena.byte_count);
    stage.arena_bytes = sizes_.size(arena.byte_count + scratch);
    if (const auto& read = schedule_.stages[index].read)
      stage.read_offset = sizes_.address(read->layout.offset);
    for (const Schedule::Branch& branch : schedule_.stages[index].branches)
      add_branch(branch, backend, stage);
    arena_bytes_ = arena_bytes_ + arena.byte_count;
  }
  for (size_t i = 0; i < schedule_.buffers.size(); ++i) {
    if (schedule_.buffers[i].kind == Buffer::Kind::output) add_output(i);
  }
}

void Plan::add_output(size_t buffer) {
  const Buffer& scheduled = schedule_.buffers[buffer];
  Output output{buffer, sizes_.sizes(scheduled.type.shape), sizes_.size(scheduled.byte_count())};
  const auto growth = std::ranges::find(schedule_.growths, scheduled.index, &Growth::output);
  if (growth != schedule_.growths.end()) {
    output.extends = growth->input;
    output.is_in_place = sizes_.size(growth->is_in_place());
  }
  stages_[scheduled.stage].outputs.push_back(std::move(output));
}

void Plan::add_branch(const Schedule::Branch& scheduled, const Backend& backend, Stage& stage) {
  Branch& branch = stage.branches.emplace_back(Branch{&scheduled, {}, functions_.size()});
  for (const Layout& operand : scheduled.operands)
    branch.operand_dims.push_back(sizes_.sizes(operand.type.shape));
  for (const Graph* function : scheduled.op->functions())
    functions_.push_back(std::make_unique<Plan>(*function, backend));
}

Plan::Workspace Plan::make_workspace() const {
  Workspace workspace{
      sizes_.make_state(), {}, std::vector<Workspace::Arena>(stages_.size()), {}, {}, nullptr};
  for (const auto& function : functions_) workspace.functions.push_back(function->make_workspace());
  for (const Buffer& buffer : schedule_.buffers)
    workspace.buffers.push_back(buffer.constant.data());
  return workspace;
}

void Plan::bind_input(size_t index, const Tensor& tensor, Workspace& workspace) const {
  const bool is_size = graph_.inputs()[index].symbol.has_value();
  sizes_.bind_input(index,
                    is_size ? std::span<const int64_t>(tensor.data<int64_t>(), 1) : tensor.shape(),
                    workspace.sizes);
  // A schedule starts with the buffers of the inputs.
  workspace.buffers[index] = tensor.data();
}

void Plan::bind_growth(size_t index, int64_t room, bool wants_spare, Workspace& workspace) const {
  const std::array<int64_t, 2> values{room, wants_spare ? 1 : 0};
  sizes_.bind_input(graph_.inputs().size() + index, values, workspace.sizes);
}

Frame Plan::place_buffers(size_t stage, Workspace& workspace, std::span<Tensor> outputs) const {
  Frame frame{workspace.sizes.slots.data(), workspace.buffers.data(), nullptr};
  Workspace::Arena& arena = workspace.arenas[stage];
  if (const int64_t needed = frame[stages_[stage].arena_bytes]; needed > arena.capacity) {
    // Growing in steps keeps rising sizes from allocating on every call.
    const int64_t capacity = std::max(needed, arena.capacity + arena.capacity / 2);
    arena = {};
    arena = {allocate(capacity), capacity};
  }
  auto* base = static_cast<std::byte*>(arena.memory.get());
  for (const auto& [buffer, offset] : stages_[stage].offsets)
    workspace.buffers[buffer] = base + frame[offset];
  frame.scratch = base + frame[stages_[stage].scratch_offset];

  for (const Output& output : stages_[stage].outputs) {
    const Buffer& buffer = schedule_.buffers[output.buffer];
    std::vector<int64_t> dims = values_of(output.dims, frame);
    outputs[buffer.index] =
        output.extends && frame[output.is_in_place] != 0
            ? Tensor::borrow(buffer.type.dtype, std::move(dims), frame.buffers[*output.extends])
            : Tensor(buffer.type.dtype, std::move(dims),
                     allocate_recycled(frame[output.byte_count]));
    workspace.buffers[output.buffer] = outputs[buffer.index].data();
  }
  return frame;
}

void Plan::run_stage(size_t stage, Workspace& workspace, std::span<Tensor> outputs) const {
  const Frame frame = place_buffers(stage, workspace, outputs);
  const std::vector<Step>& steps = stages_[stage].steps;
  size_t next = 0;
  const auto run_until = [&](size_t end) {
    for (; next < end; ++next) {
      if (frame[steps[next].element_count] <= 0) continue;
      workspace.profile != nullptr ? profile_step(stage, next, frame, *workspace.profile)
                                   : steps[next].kernel->run(frame);
    }
  };
  for (const Branch& branch : stages_[stage].branches) {
    run_until(branch.scheduled->position);
    run_branch(branch, frame, workspace);
  }
  run_until(steps.size());
}

void Plan::profile_step(size_t stage, size_t step, const Frame& frame, Profile& profile) const {
  const KernelRun::Clock::time_point start = KernelRun::Clock::now();
  stages_[stage].steps[step].kernel->run(frame);
  profile.push_back({&schedule_.stages[stage].jobs[step], start, KernelRun::Clock::now()});
}

void Plan::run_branch(const Branch& branch, const Frame& frame, Workspace& workspace) const {
  const Schedule::Branch& scheduled = *branch.scheduled;
  std::vector<Tensor> operands;
  for (size_t i = 0; i < scheduled.operands.size(); ++i) {
    const Layout& layout = scheduled.operands[i];
    operands.push_back(Tensor::borrow(layout.type.dtype, values_of(branch.operand_dims[i], frame),
                                      frame.buffers[layout.buffer]));
  }
  const std::vector<Tensor> results = scheduled.op->run(
      std::move(operands), [&](size_t function, const std::vector<Tensor>& inputs) {
        function += branch.first_function;
        workspace.functions[function].profile = workspace.profile;
        return functions_[function]->call(inputs, workspace.functions[function]);
      });
  workspace.returned.resize(schedule_.buffers.size());
  for (size_t i = 0; i < results.size(); ++i) {
    workspace.returned[scheduled.results[i]] = results[i];
    workspace.buffers[scheduled.results[i]] = results[i].data();
  }
}

std::vector<Tensor> Plan::call(const std::vector<Tensor>& inputs, Workspace& workspace) const {
  for (size_t i = 0; i < inputs.size(); ++i) bind_input(i, inputs[i], workspace);
  std::vector<Tensor> outputs(graph_.outputs().size());
  const Check* failed = enter(workspace);
  if (failed == nullptr) failed = run(workspace, outputs);
  if (failed != nullptr)
    throw Error(explain_failure(*failed, sizes_.symbol_values(workspace.sizes)));
  return outputs;
}

int64_t Plan::read_size(size_t stage, const Workspace& workspace) const {
  const Schedule::Read& read = schedule_.stages[stage].read.value();
  if (read.axis) return workspace.returned[read.layout.buffer].shape()[*read.axis];
  const int64_t offset = workspace.sizes.slots[static_cast<size_t>(stages_[stage].read_offset)];
  return reinterpret_cast<const int64_t*>(workspace.buffers[read.layout.buffer])[offset];
}

const Check* Plan::run(Workspace& workspace, std::span<Tensor> outputs) const {
  const size_t first_run = workspace.profile != nullptr ? workspace.profile->size() : 0;
  const Check* failed = nullptr;
  for (int stage = 0; failed == nullptr; ++stage) {
    run_stage(stage, workspace, outputs);
    if (stage + 1 == std::ssize(stages_)) break;
    sizes_.bind_read(stage + 1, read_size(stage, workspace), workspace.sizes);
    failed = sizes_.run(stage + 1, workspace.sizes);
  }
  if (workspace.profile != nullptr) {
    // Only now, so that the kernels follow each other as they always do.
    const sym::ExprMap<sym::Wide> values = sizes_.symbol_values(workspace.sizes);
    for (KernelRun& run : std::span(*workspace.profile).subspan(first_run)) {
      // Those of a function are counted already.
      if (run.bytes == 0) run.count_work(schedule_, values);
    }
  }
  workspace.returned.clear();
  return failed;
}

}  // namespace anyshape
