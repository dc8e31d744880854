#include "plan/arena.h"

#include <algorithm>

#include "base/memory.h"

namespace anyshape {
namespace {

/// The steps from a buffer's first write to its last read.
struct Lifetime {
  int64_t first = INT64_MAX;
  int64_t last = 0;
};

std::vector<Lifetime> find_lifetimes(const Schedule& schedule) {
  std::vector<Lifetime> lifetimes(schedule.buffers.size());
  int64_t step = 0;
  const auto touch = [&](const Layout& layout) {
    lifetimes[layout.buffer] = {std::min(lifetimes[layout.buffer].first, step), step};
  };
  for (const Schedule::Stage& stage : schedule.stages) {
    auto branch = stage.branches.begin();
    for (size_t job = 0;; ++job, ++step) {
      for (; branch != stage.branches.end() && branch->position == job; ++branch)
        std::ranges::for_each(branch->operands, touch);
      if (job == stage.jobs.size()) break;
      std::ranges::for_each(stage.jobs[job].operands, touch);
      touch(stage.jobs[job].result);
    }
    if (stage.read) touch(stage.read->layout);
  }
  return lifetimes;
}

/// A stretch of an arena that holds one buffer after another.
struct Bin {
  Shape sizes = {};  // None is proven to cover another.
  std::vector<size_t> buffers = {};
  int64_t busy_until = -1;
};

/// How well a free bin suits a buffer, with 0 the best.
int rank_fit(const Bin& bin, const sym::Int& bytes, const sym::Facts& facts) {
  if (std::ranges::any_of(bin.sizes, [&](const sym::Int& size) { return same(size, bytes); }))
    return 0;
  if (std::ranges::any_of(bin.sizes,
                          [&](const sym::Int& size) { return facts.proves(size >= bytes); }))
    return 1;
  return std::ranges::all_of(bin.sizes,
                             [&](const sym::Int& size) { return facts.proves(size <= bytes); })
             ? 2
             : 3;
}

void add_to_bins(std::vector<Bin>& bins, size_t buffer, const sym::Int& bytes, Lifetime lifetime,
                 const sym::Facts& facts) {
  Bin* best = nullptr;
  int best_rank = INT32_MAX;
  for (Bin& bin : bins) {
    const int rank = bin.busy_until < lifetime.first ? rank_fit(bin, bytes, facts) : INT32_MAX;
    if (rank < best_rank) std::tie(best, best_rank) = std::pair(&bin, rank);
  }
  if (best == nullptr) best = &bins.emplace_back();
  if (best_rank == 2) best->sizes.clear();
  if (best_rank >= 2) best->sizes.push_back(bytes);
  best->buffers.push_back(buffer);
  best->busy_until = lifetime.last;
}

}  // namespace

ArenaLayout lay_out_arenas(const Schedule& schedule, const sym::Facts& facts) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(schedule);
  std::vector<std::vector<Bin>> bins(schedule.stages.size());
  for (size_t i = 0; i < schedule.buffers.size(); ++i) {
    const Buffer& buffer = schedule.buffers[i];
    if (buffer.kind == Buffer::Kind::temporary)
      add_to_bins(bins[buffer.stage], i, buffer.byte_count(), lifetimes[i], facts);
  }
  ArenaLayout layout;
  for (const std::vector<Bin>& stage : bins) {
    ArenaLayout::Arena& arena = layout.arenas.emplace_back();
    for (const Bin& bin : stage) {
      for (const size_t buffer : bin.buffers) arena.places.push_back({buffer, arena.byte_count});
      sym::Int bytes = bin.sizes[0];
      for (const sym::Int& size : bin.sizes) bytes = sym::max(bytes, size);
      arena.byte_count = arena.byte_count + sym::ceil_div(bytes, kAlignment) * kAlignment;
    }
  }
  return layout;
}

}  // namespace anyshape
