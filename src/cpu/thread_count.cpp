#include "cpu/thread_count.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace anyshape::cpu {
namespace {

namespace fs = std::filesystem;

/// No limit is written as "max" in version 2 of control groups, and as -1 in version 1.
std::optional<int> read_quota(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  // Rounding up would have spinning threads use the quota up, and stall the whole process.
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, INT32_MAX));
}

}  // namespace

std::optional<int> cgroup_quota(const fs::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // Each ancestor's limit applies too. In a container, only the top one may be mounted.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = read_quota(root / "sys/fs/cgroup" / controllers / group)) {
        least = std::min(least.value_or(*quota), *quota);
      }
      if (group.empty()) break;
    }
  }
  return least;
}

int default_thread_count() {
  cpu_set_t cores;
  int count = sched_getaffinity(0, sizeof(cores), &cores) == 0
                  ? CPU_COUNT(&cores)
                  : static_cast<int>(std::thread::hardware_concurrency());
  count = std::min(count, cgroup_quota("/").value_or(count));
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {
    // A list gives a count for each level of nesting, and the first is ours.
    const int64_t asked = std::strtol(text, nullptr, 10);
    if (asked > 0 && asked < count) count = static_cast<int>(asked);
  }
  return std::max(count, 1);
}

}  // namespace anyshape::cpu
