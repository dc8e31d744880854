// The kinds of CPU kernel. Each runs the job of its context.
#pragma once

#include "cpu/thread_pool.h"
#include "cpu/tile_steps.h"
#include "ir/ops/attention.h"

namespace anyshape::cpu {

/// A kernel in which each thread has scratch memory of its own.
class ThreadedKernel : public Kernel {
 public:
  sym::Int scratch_bytes() const final { return thread_bytes_ * pool_.size(); }

 protected:
  explicit ThreadedKernel(ThreadPool& pool) : pool_(pool) {}

  /// `bytes` is a multiple of kAlignment.
  void reserve_for_each_thread(const sym::Int& bytes, SizeProgram& sizes) {
    thread_bytes_ = bytes;
    thread_bytes_slot_ = sizes.size(bytes);
  }

  int threads() const { return pool_.size(); }

  std::byte* scratch_of(const Frame& frame, int64_t thread) const {
    return frame.scratch + thread * frame[thread_bytes_slot_];
  }

  /// Calls `body(task, scratch)` for each task. See ThreadPool::run.
  template <class Body>
  void run_tasks(const Frame& frame, int64_t count, double cost, const Body& body) const {
    pool_.run(count, cost,
              [&](int64_t task, int thread) { body(task, scratch_of(frame, thread)); });
  }

 private:
  ThreadPool& pool_;
  sym::Int thread_bytes_;
  Slot thread_bytes_slot_{};
};

/// Elementwise work, gathers and row operations, or a plain copy.
std::unique_ptr<Kernel> make_tile_kernel(const KernelContext& context, ThreadPool& pool);
/// Elementwise work, then a reduction along an axis other than the last.
std::unique_ptr<Kernel> make_column_kernel(const KernelContext& context, ThreadPool& pool);
/// Elementwise work, then a scatter of its result.
std::unique_ptr<Kernel> make_scatter_kernel(const KernelContext& context, ThreadPool& pool);
/// Elementwise work, then a sort or another primitive that picks positions out of rows.
std::unique_ptr<Kernel> make_positions_kernel(const KernelContext& context, ThreadPool& pool);
/// Work on whole rows, then QuantizeRows.
std::unique_ptr<Kernel> make_quantize_kernel(const KernelContext& context, ThreadPool& pool);

/// A matmul of any kind, then elementwise work.
std::unique_ptr<Kernel> make_matmul_kernel(const Node& matmul, const KernelContext& context,
                                           ThreadPool& pool);
/// The same for a Linear with a third operand, which it uses where that is faster.
std::unique_ptr<Kernel> make_winograd_kernel(const Node& linear, const KernelContext& context,
                                             ThreadPool& pool);

/// A matmul, work on whole rows of its result, then another matmul.
std::unique_ptr<Kernel> make_attention_kernel(const AttentionParts& parts,
                                              const KernelContext& context, ThreadPool& pool);

}  // namespace anyshape::cpu
