#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "cli/commands.h"
#include "cli/profile.h"

namespace anyshape::cli {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

}  // namespace

int bench_command(const Arguments& arguments) {
  protect(arguments.model, arguments.trace);
  const Clock::time_point opening = Clock::now();
  const auto executable = open_executable(arguments);
  fmt::print("Ready in {:.1f} ms on cpu ({}), threads: {}\n", milliseconds_since(opening),
             executable->backend().simd().name, executable->backend().threads());

  // Feeds are made ahead, so that calls follow each other as they would under load.
  constexpr size_t kMaxFeeds = 256;
  constexpr int64_t kMaxFeedBytes = int64_t{256} << 20;
  std::vector<std::pair<Feed, double>> feeds;
  if (!arguments.inputs.empty()) {
    feeds.emplace_back(read_inputs(Engine(executable), arguments), 0);
  } else {
    Sampler sampler(*executable, arguments.options.dims, arguments.seed);
    for (int64_t bytes = 0; feeds.size() < kMaxFeeds && bytes < kMaxFeedBytes;) {
      Feed feed = sampler.next();
      for (const std::optional<Tensor>& input : feed) bytes += input ? input->byte_count() : 0;
      feeds.emplace_back(std::move(feed), sampler.matmul_flops());
    }
  }

  std::vector<double> times;
  double flops = 0;
  for (const Clock::time_point start = Clock::now();
       times.empty() || milliseconds_since(start) < 1000 * arguments.seconds;) {
    const auto& [feed, work] = feeds[times.size() % feeds.size()];
    const Clock::time_point before = Clock::now();
    executable->run(feed);
    times.push_back(milliseconds_since(before));
    flops += work;
  }
  const double first = times[0];
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  std::ranges::sort(times);
  fmt::print(
      "{} calls: first {:.4g} ms, median {:.4g} ms, 90th percentile {:.4g} ms, mean {:.4g} ms\n",
      times.size(), first, times[times.size() / 2], times[times.size() * 9 / 10],
      total / static_cast<double>(times.size()));
  const double peak = executable->backend().measure_peak_flops() / 1e9;
  if (flops > 0) {
    const double rate = flops / total / 1e6;
    fmt::print("Matmuls: {:.1f} GFLOP/s, {:.0f}% of the measured peak of {:.0f}\n", rate,
               100 * rate / peak, peak);
  }
  if (!arguments.profile && arguments.trace.empty()) return 0;

  constexpr size_t kMaxProfiled = 20;
  const size_t calls = std::min(times.size(), kMaxProfiled);
  Profile profile;
  for (size_t i = 0; i < calls; ++i) executable->run(feeds[i % feeds.size()].first, {}, &profile);
  if (arguments.profile) print_profile(profile, calls, peak * 1e9);
  if (!arguments.trace.empty()) write_trace(profile, arguments.trace);
  return 0;
}

}  // namespace anyshape::cli
