#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <thread>

namespace anyshape::cpu {

/// Runs the tasks of one kernel on several threads, of which the caller is one.
///
/// Each thread starts on a contiguous share of the tasks, so that neighbours share a cache, and
/// then takes what others have left. The caller never waits for a thread that has not begun, so a
/// sleeping or descheduled worker costs nothing. Workers spin briefly between kernels, then sleep.
class ThreadPool {
 public:
  /// Engines with the same thread count share a pool, so that their workers do not compete.
  static std::shared_ptr<ThreadPool> shared(int threads, bool use_openmp);

  /// With `use_openmp`, and an OpenMP runtime in the process, it borrows that runtime's threads.
  explicit ThreadPool(int threads, bool use_openmp = false);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `body(task, thread)` for each task in [0, count), with `thread` in [0, size()). `cost`
  /// is a guess at the cycles of all tasks together. Small work, and work that finds the pool busy
  /// with another call, runs on the caller alone. An exception from any task is thrown here.
  template <class Body>
  void run(int64_t count, double cost, const Body& body) {
    constexpr double kWorthSharing = 8000;
    const auto call = [](const void* context, int64_t task, int thread) {
      (*static_cast<const Body*>(context))(task, thread);
    };
    if (count > 1 && size_ > 1 && cost >= kWorthSharing && share({call, &body}, count)) return;
    for (int64_t task = 0; task < count; ++task) body(task, 0);
  }

  /// Has the calling worker fetch this memory into its cache whenever it waits for work.
  static void fetch_while_idle(std::span<const std::byte> memory);

  /// Calls `kernels`, whose calls to run() then share one OpenMP region, if this pool uses those.
  void run_together(const std::function<void()>& kernels);

 private:
  struct Work {
    void (*call)(const void* context, int64_t task, int thread);
    const void* context;
  };
  class Crew;
  class Hold;

  bool share(Work work, int64_t count);
  void forget_parents_crew();

  int size_;
  bool use_openmp_;
  std::atomic<bool> busy_ = false;
  std::atomic<std::thread::id> borrower_;  // The thread inside run_together().
  std::unique_ptr<Crew> crew_;             // Started by the first work that needs it.
};

}  // namespace anyshape::cpu
