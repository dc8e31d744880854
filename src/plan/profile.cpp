#include "plan/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/ops.h"

namespace anyshape {
namespace {

bool is_gathered_from(const Graph& body, size_t input) {
  return std::ranges::any_of(body.nodes(), [&](const auto& node) {
    return node->template as<Gather>() != nullptr &&
           node->input(0) == body.inputs()[input].value.get();
  });
}

}  // namespace

void KernelRun::count_work(const Schedule& schedule, const sym::ExprMap<sym::Wide>& sizes) {
  const auto value = [&](const sym::Int& e) { return static_cast<double>(evaluate(e, sizes)); };
  const auto bytes_of = [&](const Layout& layout) {
    auto total = static_cast<double>(size_of(layout.type.dtype));
    for (size_t axis = 0; axis < layout.strides.size(); ++axis)
      total *= layout.strides[axis].is(0) ? 1 : value(layout.type.shape[axis]);
    // The windows of a convolution overlap.
    return std::min(total, value(schedule.buffers[layout.buffer].byte_count()));
  };
  const double written = bytes = bytes_of(job->result);
  for (size_t i = 0; i < job->operands.size(); ++i) {
    const double whole = bytes_of(job->operands[i]);
    bytes += is_gathered_from(*job->body, i) ? std::min(whole, written) : whole;
  }
  for (const Node* matmul : find_matmuls(*job->body))
    matmul_flops += value(count_operations(*matmul));
}

std::string describe(const Job& job) {
  std::vector<std::string_view> steps;
  for (const auto& node : job.body->nodes()) {
    if (node->as<View>() == nullptr) steps.push_back(node->op().name());
  }
  if (steps.empty()) steps.emplace_back("copy");
  return fmt::format("{} -> {}", fmt::join(steps, " + "), to_string(job.result.type));
}

}  // namespace anyshape
