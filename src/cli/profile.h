// Shows where the time of some calls went.
#pragma once

#include <filesystem>

#include "plan/profile.h"

namespace anyshape::cli {

/// One line for each kind of kernel, the slowest first.
void print_profile(const Profile& profile, size_t calls, double peak_flops);

/// In the Trace Event format, which Perfetto opens.
void write_trace(const Profile& profile, const std::filesystem::path& path);

}  // namespace anyshape::cli
