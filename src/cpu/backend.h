#pragma once

#include "cpu/simd/simd.h"
#include "cpu/thread_pool.h"
#include "plan/backend.h"

namespace anyshape::cpu {

/// Stated limit on the threads of an engine.
constexpr int kMaxThreads = 1024;

class CpuBackend final : public Backend {
 public:
  /// With no count, see default_thread_count().
  explicit CpuBackend(std::optional<int> threads, bool use_openmp = false,
                      const Simd& simd = default_simd());

  int threads() const { return pool_->size(); }
  const Simd& simd() const { return simd_; }
  ThreadPool& pool() const { return *pool_; }

  std::unique_ptr<Kernel> make_kernel(const Job& job, SizeProgram& sizes) const override;

  /// Times all threads on float32 multiply-adds alone, for a few hundredths of a second.
  double measure_peak_flops() const;

 private:
  const Simd& simd_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace anyshape::cpu
