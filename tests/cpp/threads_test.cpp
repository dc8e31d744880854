#include <unistd.h>

#include <fstream>
#include <thread>

#include "cpu/thread_count.h"
#include "cpu/thread_pool.h"
#include "support.h"

namespace anyshape::cpu {
namespace {

namespace fs = std::filesystem;

constexpr double kCostly = 1e9;

void expect_each_task_once(ThreadPool& pool, int64_t count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<int>> inside(pool.size());
  pool.run(count, kCostly, [&](int64_t task, int thread) {
    EXPECT_EQ(inside.at(thread)++, 0);
    ++runs[task];
    --inside[thread];
  });
  EXPECT_THAT(runs, testing::Each(1));
}

TEST(ThreadPool, RunsEachTaskOnceForManyCallersAtOnce) {
  ThreadPool pool(4);
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      for (int round = 0; round < 500; ++round) expect_each_task_once(pool, round % 37);
    });
  }
}

TEST(ThreadPool, PassesOnAnErrorAndStaysUsable) {
  ThreadPool pool(3);
  for (int64_t bad = 0; bad < 30; ++bad) {
    const auto body = [&](int64_t task, int /*thread*/) {
      if (task == bad) throw Error("bad task");
    };
    EXPECT_EQ(error_of([&] { pool.run(30, kCostly, body); }), "bad task");
    expect_each_task_once(pool, 30);
  }
}

std::optional<int> quota_with(const std::map<std::string, std::string>& files) {
  const fs::path root =
      fs::path(testing::TempDir()) / ("anyshape-cgroup-" + std::to_string(getpid()));
  for (const auto& [path, text] : files) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << "\n";
  }
  const std::optional<int> quota = cgroup_quota(root);
  fs::remove_all(root);
  return quota;
}

TEST(ThreadCount, TakesTheTightestQuotaOfAnyAncestor) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pod/box"},
                        {"sys/fs/cgroup/pod/box/cpu.max", "max 100000"},
                        {"sys/fs/cgroup/pod/cpu.max", "350000 100000"},
                        {"sys/fs/cgroup/cpu.max", "800000 100000"}}),
            3);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}),
            std::nullopt);
}

TEST(ThreadCount, ReadsVersionOneInsideAContainer) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            1);
}

}  // namespace
}  // namespace anyshape::cpu
