#include "cpu/backend.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "cpu/kernels.h"
#include "cpu/thread_count.h"
#include "ir/ops.h"

namespace anyshape::cpu {

CpuBackend::CpuBackend(std::optional<int> threads, bool use_openmp, const Simd& simd)
    : simd_(simd) {
  if (threads && (*threads < 1 || *threads > kMaxThreads)) {
    fail("threads must be from 1 to {}, but is {}.", kMaxThreads, *threads);
  }
  pool_ = ThreadPool::shared(threads ? *threads : default_thread_count(), use_openmp);
}

std::unique_ptr<Kernel> CpuBackend::make_kernel(const Job& job, SizeProgram& sizes) const {
  const KernelContext context{job, sizes, simd_};
  const Value* result = job.body->outputs()[0];
  const std::vector<const Node*> matmuls = find_matmuls(*job.body);
  if (const auto parts = AttentionParts::of(*job.body))
    return make_attention_kernel(*parts, context, *pool_);
  if (!matmuls.empty() && matmuls[0]->as<Linear>() != nullptr && matmuls[0]->inputs().size() == 3)
    return make_winograd_kernel(*matmuls[0], context, *pool_);
  if (!matmuls.empty()) return make_matmul_kernel(*matmuls[0], context, *pool_);
  if (result->made_by<QuantizeRows>() != nullptr) return make_quantize_kernel(context, *pool_);
  if (result->made_by<Scatter>() != nullptr) return make_scatter_kernel(context, *pool_);
  if (result->node() != nullptr &&
      dynamic_cast<const Positions*>(&result->node()->op()) != nullptr) {
    return make_positions_kernel(context, *pool_);
  }
  const auto* reduce = result->made_by<Reduce>();
  if (reduce != nullptr && reduce->axis != result->rank() - 1)
    return make_column_kernel(context, *pool_);
  return make_tile_kernel(context, *pool_);
}

double CpuBackend::measure_peak_flops() const {
  constexpr int kTrials = 20;
  constexpr int64_t kTasksPerThread = 32;
  constexpr int64_t kRounds = 20000;
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::atomic<double> operations = 0;
    const auto start = std::chrono::steady_clock::now();
    pool_->run(threads() * kTasksPerThread, HUGE_VAL,
               [&](int64_t, int) { operations += simd_.burn(kRounds); });
    best = std::max(
        best, operations /
                  std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace anyshape::cpu
