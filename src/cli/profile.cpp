#include "cli/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/file.h"

namespace anyshape::cli {
namespace {

double seconds(KernelRun::Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

void print_profile(const Profile& profile, size_t calls, double peak_flops) {
  struct Total {
    double seconds = 0, runs = 0, flops = 0, bytes = 0;
  };
  std::map<std::string, Total> by_kind;
  std::map<const Job*, Total*> by_job;
  double all_seconds = 0;
  for (const KernelRun& run : profile) {
    Total*& total = by_job[run.job];
    if (total == nullptr) total = &by_kind[describe(*run.job)];
    total->seconds += seconds(run.end - run.start);
    total->runs += 1;
    total->flops += run.matmul_flops;
    total->bytes += run.bytes;
    all_seconds += seconds(run.end - run.start);
  }
  std::vector<std::pair<std::string, Total>> kinds(by_kind.begin(), by_kind.end());
  std::ranges::sort(kinds, std::greater(), [](const auto& kind) { return kind.second.seconds; });

  const auto count = static_cast<double>(calls);
  fmt::print("\nIn the mean call:\n       ms   time   runs  of peak       MB   GB/s  Kernel\n");
  for (const auto& [kind, total] : kinds) {
    const double share = 100 * total.flops / total.seconds / peak_flops;
    fmt::print("{:9.3f} {:5.1f}% {:6.0f} {:>8} {:8.2f} {:6.1f}  {}\n", 1e3 * total.seconds / count,
               100 * total.seconds / all_seconds, total.runs / count,
               total.flops > 0 ? fmt::format("{:.0f}%", share) : "", total.bytes / count / 1e6,
               total.bytes / total.seconds / 1e9, kind);
  }
}

void write_trace(const Profile& profile, const std::filesystem::path& path) {
  nlohmann::json events = nlohmann::json::array();
  for (const KernelRun& run : profile) {
    const Node* root = run.job->body->outputs()[0]->node();
    events.push_back({{"name", describe(*run.job)},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", 1e6 * seconds(run.start - profile[0].start)},
                      {"dur", 1e6 * seconds(run.end - run.start)},
                      {"args",
                       {{"operator", root != nullptr ? root->origin() : ""},
                        {"matmul flops", run.matmul_flops},
                        {"bytes", run.bytes}}}});
  }
  AtomicFile file(path);
  file.write(events.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  file.commit();
}

}  // namespace anyshape::cli
