// What each kernel of a call did, and how long it took.
#pragma once

#include <chrono>

#include "plan/schedule.h"

namespace anyshape {

struct KernelRun {
  using Clock = std::chrono::steady_clock;

  const Job* job;
  Clock::time_point start;
  Clock::time_point end;
  double matmul_flops = 0;
  double bytes = 0;  // Of its result and operands, with each element counted once.

  /// Works out the last two from the sizes of the call.
  void count_work(const Schedule& schedule, const sym::ExprMap<sym::Wide>& sizes);
};
using Profile = std::vector<KernelRun>;

/// Such as "linear + add + gelu -> f32[batch, seq, 1536]".
std::string describe(const Job& job);

}  // namespace anyshape
