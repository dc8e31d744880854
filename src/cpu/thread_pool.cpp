#include "cpu/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include "base/memory.h"

namespace anyshape::cpu {
namespace {

/// Longer than the gap between two kernels or two calls in a loop, and short enough to be idle.
constexpr std::chrono::microseconds kSpinTime{300};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

thread_local std::span<const std::byte> wanted_memory;

/// Takes a few lines at a time, so that new work is seen at once.
void fetch_until(const std::atomic<int>& round, int seen) {
  constexpr size_t kStep = 8 * kAlignment;
  std::span<const std::byte> rest = wanted_memory;
  for (; rest.size() >= kStep && round.load(std::memory_order_relaxed) == seen;
       rest = rest.subspan(kStep)) {
    for (size_t at = 0; at < kStep; at += kAlignment) __builtin_prefetch(&rest[at], 0, 2);
  }
  wanted_memory = rest;
}

/// Spins until `done`, or gives up and returns false.
template <class Done>
bool spin_until(Done done) {
  constexpr int kSpinsPerLook = 64;
  for (std::chrono::steady_clock::time_point deadline;;) {
    for (int i = 0; i < kSpinsPerLook; ++i) {
      if (done()) return true;
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (deadline == decltype(deadline)()) deadline = now + kSpinTime;
    if (now > deadline) return false;
  }
}

/// How many forks lie between the first process and this one.
int fork_depth() {
  static std::atomic<int> depth = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

/// What GCC turns "omp parallel" into. The runtimes of LLVM and Intel have it too.
using OpenMpParallel = void (*)(void (*body)(void*), void* context, unsigned threads,
                                unsigned flags);

/// Null if there is no runtime, or in a forked child, where it would wait for threads that are
/// gone.
OpenMpParallel find_openmp() {
  return fork_depth() == 0 ? reinterpret_cast<OpenMpParallel>(dlsym(RTLD_DEFAULT, "GOMP_parallel"))
                           : nullptr;
}

}  // namespace

class ThreadPool::Crew {
 public:
  Crew(int size, OpenMpParallel openmp) : shares_(size), openmp_(openmp) {
    if (openmp != nullptr) return;
    try {
      for (int thread = 1; thread < size; ++thread)
        workers_.emplace_back([this, thread] {
          pthread_setname_np(pthread_self(), "anyshape");
          serve(thread);
        });
    } catch (const std::system_error&) {
      // The threads that did start take the shares of those that could not.
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) worker.join();
  }

  bool is_from_parent_process() const { return depth_ != fork_depth(); }

  bool borrows_threads() const { return openmp_ != nullptr; }

  /// Calls `body` while the other threads of an OpenMP team serve as the workers.
  void borrow_threads(const std::function<void()>& body) {
    struct Region {
      Crew& crew;
      const std::function<void()>& body;
      std::thread::id caller = std::this_thread::get_id();
      std::atomic<int> joined = 0;
      std::exception_ptr error = nullptr;
    } region{*this, body};
    const auto enter = [](void* context) {
      Region& region = *static_cast<Region*>(context);
      if (std::this_thread::get_id() != region.caller) return region.crew.serve(++region.joined);
      try {
        region.body();
      } catch (...) {
        region.error = std::current_exception();
      }
      region.crew.stopping_ = true;
      region.crew.announce();
    };
    openmp_(enter, &region, shares_.size(), 0);
    stopping_ = false;
    if (region.error) std::rethrow_exception(region.error);
  }

  void run(Work work, int64_t count) {
    const int64_t size = std::ssize(shares_);
    for (int64_t i = 0; i < size; ++i) {
      shares_[i].next.store(ceil_div(count * i, size), std::memory_order_relaxed);
      shares_[i].end = ceil_div(count * (i + 1), size);
    }
    work_ = work;
    members_.fetch_or(kOpen, std::memory_order_release);
    announce();
    take_tasks(0);
    members_.fetch_and(~kOpen);
    while (!spin_until([&] { return members_.load(std::memory_order_acquire) == 0; }))
      std::this_thread::yield();
    if (failed_.load(std::memory_order_relaxed)) {
      failed_ = false;
      std::rethrow_exception(std::exchange(error_, nullptr));
    }
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;  // Workers may still join.

  struct alignas(kAlignment) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void announce() {
    ++round_;
    round_.notify_all();
  }

  void take_tasks(int thread) {
    try {
      for (size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(thread + i) % shares_.size()];
        for (int64_t task = 0;
             (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
          work_.call(work_.context, task, thread);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void serve(int thread) {
    for (int seen = 0; !stopping_;) {
      fetch_until(round_, seen);
      if (!spin_until([&] { return round_.load(std::memory_order_relaxed) != seen; }))
        round_.wait(seen);
      seen = round_;

      if ((members_.fetch_add(1, std::memory_order_acquire) & kOpen) != 0) take_tasks(thread);
      members_.fetch_sub(1, std::memory_order_release);
    }
  }

  alignas(kAlignment) std::atomic<int> round_ = 0;
  std::atomic<uint32_t> members_ = 0;  // kOpen, and how many workers have joined.
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  Work work_{};
  alignas(kAlignment) std::vector<Share> shares_;
  OpenMpParallel openmp_;
  std::exception_ptr error_;
  std::vector<std::thread> workers_;
  int depth_ = fork_depth();
};

std::shared_ptr<ThreadPool> ThreadPool::shared(int threads, bool use_openmp) {
  static std::mutex mutex;
  static std::map<std::pair<int, bool>, std::weak_ptr<ThreadPool>> pools;
  const std::lock_guard lock(mutex);
  std::shared_ptr<ThreadPool> pool = pools[{threads, use_openmp}].lock();
  if (pool == nullptr)
    pools[{threads, use_openmp}] = pool = std::make_shared<ThreadPool>(threads, use_openmp);
  return pool;
}

ThreadPool::ThreadPool(int threads, bool use_openmp) : size_(threads), use_openmp_(use_openmp) {
  fork_depth();  // Starts counting.
}

ThreadPool::~ThreadPool() { forget_parents_crew(); }

// A forked child has none of the workers, so it can neither wake nor join them.
void ThreadPool::forget_parents_crew() {
  if (crew_ != nullptr && crew_->is_from_parent_process()) std::ignore = crew_.release();
}

/// The pool, for as long as this lives, unless another thread has it.
class ThreadPool::Hold {
 public:
  explicit Hold(ThreadPool& pool)
      : pool_(pool), is_held_(!pool.busy_.exchange(true, std::memory_order_acquire)) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    if (!is_held_) return;
    pool_.borrower_ = std::thread::id();
    pool_.busy_.store(false, std::memory_order_release);
  }

  /// Null if the pool is not held.
  Crew* crew() const {
    if (!is_held_) return nullptr;
    pool_.forget_parents_crew();
    if (pool_.crew_ == nullptr)
      pool_.crew_ =
          std::make_unique<Crew>(pool_.size_, pool_.use_openmp_ ? find_openmp() : nullptr);
    return pool_.crew_.get();
  }

 private:
  ThreadPool& pool_;
  bool is_held_;
};

bool ThreadPool::share(Work work, int64_t count) {
  if (borrower_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
    crew_->run(work, count);
    return true;
  }
  const Hold hold(*this);
  Crew* crew = hold.crew();
  if (crew == nullptr) return false;
  crew->borrows_threads() ? crew->borrow_threads([&] { crew->run(work, count); })
                          : crew->run(work, count);
  return true;
}

void ThreadPool::fetch_while_idle(std::span<const std::byte> memory) { wanted_memory = memory; }

void ThreadPool::run_together(const std::function<void()>& kernels) {
  if (use_openmp_ && size_ > 1) {
    const Hold hold(*this);
    if (Crew* crew = hold.crew(); crew != nullptr && crew->borrows_threads()) {
      borrower_ = std::this_thread::get_id();
      return crew->borrow_threads(kernels);
    }
  }
  kernels();
}

}  // namespace anyshape::cpu
