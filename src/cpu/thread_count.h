#pragma once

#include <filesystem>
#include <optional>

namespace anyshape::cpu {

/// The least of the cores in this thread's affinity mask, the container's quota and
/// OMP_NUM_THREADS.
int default_thread_count();

/// The CPU quota of this process's control groups, in whole cores. `root` stands for "/".
std::optional<int> cgroup_quota(const std::filesystem::path& root);

}  // namespace anyshape::cpu
