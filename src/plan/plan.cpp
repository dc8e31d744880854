#include "plan/plan.h"

#include <algorithm>

#include "base/memory.h"
#include "plan/arena.h"

namespace anyshape {

Plan::Plan(const Graph& graph, const Backend& backend)
    : graph_(graph),
      schedule_(make_schedule(graph)),
      sizes_(graph),
      stages_(schedule_.stages.size()) {
  const ArenaLayout layout = lay_out_arenas(schedule_, graph.facts());
  for (size_t index = 0; index < stages_.size(); ++index) {
    Stage& stage = stages_[index];
    const ArenaLayout::Arena& arena = layout.arenas[index];
    for (const ArenaLayout::Place& place : arena.places)
      stage.offsets.emplace_back(place.buffer, sizes_.size(place.offset));

    sym::Int scratch = 0;
    sym::ExprMap<bool> seen;
    for (const Job& job : schedule_.stages[index].jobs) {
      stage.steps.push_back(
          {backend.make_kernel(job, sizes_), sizes_.size(sym::product(job.result.type.shape))});
      const sym::Int bytes = stage.steps.back().kernel->scratch_bytes();
      if (seen.emplace(bytes, true).second) scratch = sym::max(scratch, bytes);
    }
    stage.scratch_offset = sizes_.size(arena.byte_count);
    stage.arena_bytes = sizes_.size(arena.byte_count + scratch);
    if (const auto& read = schedule_.stages[index].read)
      stage.read_offset = sizes_.address(read->offset);
    arena_bytes_ = arena_bytes_ + arena.byte_count;
  }
  for (size_t i = 0; i < schedule_.buffers.size(); ++i) {
    const Buffer& buffer = schedule_.buffers[i];
    if (buffer.kind == Buffer::Kind::output)
      stages_[buffer.stage].outputs.push_back({i, sizes_.sizes(buffer.type.shape)});
  }
}

Plan::Workspace Plan::make_workspace() const {
  Workspace workspace{sizes_.make_state(), {}, std::vector<Workspace::Arena>(stages_.size())};
  for (const Buffer& buffer : schedule_.buffers)
    workspace.buffers.push_back(buffer.constant.data());
  return workspace;
}

void Plan::bind_input(size_t index, const Tensor& tensor, Workspace& workspace) const {
  sizes_.bind_input(index, tensor.shape(), workspace.sizes);
  // A schedule starts with the buffers of the inputs.
  workspace.buffers[index] = tensor.data();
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
    std::vector<int64_t> dims(output.dims.size());
    std::ranges::transform(output.dims, dims.begin(), [&](Slot dim) { return frame[dim]; });
    const Buffer& buffer = schedule_.buffers[output.buffer];
    outputs[buffer.index] = Tensor(buffer.type.dtype, std::move(dims));
    workspace.buffers[output.buffer] = outputs[buffer.index].data();
  }
  return frame;
}

const Check* Plan::run(Workspace& workspace, std::span<Tensor> outputs) const {
  for (int stage = 0;; ++stage) {
    const Frame frame = place_buffers(stage, workspace, outputs);
    for (const Step& step : stages_[stage].steps) {
      if (frame[step.element_count] > 0) step.kernel->run(frame);
    }
    const std::optional<Layout>& read = schedule_.stages[stage].read;
    if (!read) return nullptr;
    const auto* values = reinterpret_cast<const int64_t*>(frame.buffers[read->buffer]);
    sizes_.bind_read(stage + 1, values[frame[stages_[stage].read_offset]], workspace.sizes);
    if (const Check* failed = sizes_.run(stage + 1, workspace.sizes)) return failed;
  }
}

}  // namespace anyshape
