#include "runtime/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "ir/ops.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

std::string list_tensors(const std::vector<TensorInfo>& tensors) {
  const auto print_dim = [](const TensorInfo::Dim& dim) {
    return std::visit([](const auto& value) { return fmt::format("{}", value); }, dim);
  };
  return join(
      tensors,
      [&](const TensorInfo& info) {
        return fmt::format("  {}: {}[{}]{}\n", info.name, name(info.dtype),
                           join(info.shape, print_dim), info.has_default ? " (has a default)" : "");
      },
      "");
}

std::string list_rules(const Sizes& sizes) {
  std::string text;
  for (const Sizes::Rule& rule : sizes.rules()) {
    if (rule.kind == Sizes::Rule::Kind::read) {
      text += fmt::format("  Reads {} from data\n", rule.symbol);
    } else if (rule.kind == Sizes::Rule::Kind::define) {
      text += fmt::format("  Defines {} = {}\n", rule.symbol, rule.definition);
    } else {
      const Check& check = rule.check;
      const std::string cause =
          check.kind == Check::Kind::bound ? "the bounds given" : check.origin;
      text += fmt::format(
          "  {} {}, for {}\n", check.kind == Check::Kind::assume ? "Assumes" : "Checks",
          sym::to_string(check.condition), cause.empty() ? "axes with one name" : cause);
    }
  }
  return text;
}

/// Kernels of one kind are counted together, in the order that they first run.
std::string list_kernels(const Schedule& schedule) {
  std::vector<std::pair<std::string, int>> kinds;
  size_t total = 0;
  for (const Schedule::Stage& stage : schedule.stages) {
    total += stage.jobs.size() + stage.branches.size();
    for (const Schedule::Branch& branch : stage.branches) kinds.emplace_back(branch.op->name(), 1);
    for (const Job& job : stage.jobs) {
      const std::string kind = describe(job);
      auto found = std::ranges::find(kinds, kind, &std::pair<std::string, int>::first);
      if (found == kinds.end()) found = kinds.emplace(found, kind, 0);
      ++found->second;
    }
  }
  return fmt::format(
      "  Kernels: {}\n{}", total,
      join(
          kinds,
          [](const auto& kind) { return fmt::format("  {:5} x {}\n", kind.second, kind.first); },
          ""));
}

int64_t weight_bytes(const Executable& executable) {
  std::set<const std::byte*> seen;
  int64_t total = 0;
  for (size_t i = 0; i < executable.model().graphs.size(); ++i) {
    for (const Buffer& buffer : executable.plan(i).schedule().buffers) {
      if (seen.insert(buffer.constant.data()).second) total += buffer.constant.byte_count();
    }
  }
  return total;
}

}  // namespace

std::string make_report(const Executable& executable) {
  const cpu::CpuBackend& backend = executable.backend();
  std::string text = fmt::format(
      "Inputs\n{}Outputs\n{}Device: cpu ({}), threads: {}\nWeights: {:.1f} MB\n",
      list_tensors(executable.inputs()), list_tensors(executable.outputs()), backend.simd().name,
      backend.threads(), static_cast<double>(weight_bytes(executable)) / 1e6);
  text += executable.model().notes;
  const size_t count = executable.model().graphs.size();
  for (size_t i = 0; i < count; ++i) {
    const Plan& plan = executable.plan(i);
    const std::string_view use = i + 1 < count ? "calls that meet its assumptions"
                                               : (i > 0 ? "the other calls" : "all calls");
    text += fmt::format("\nPlan {}, for {}\n{}{}  Bytes of temporary tensors: {}\n", i + 1, use,
                        list_rules(plan.graph().sizes()), list_kernels(plan.schedule()),
                        plan.arena_bytes());
  }
  return text;
}

}  // namespace anyshape
