#include "cli/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/scalar.h"
#include "base/text.h"
#include "ir/compose/forks.h"
#include "ir/ops.h"
#include "symbolic/text.h"

namespace anyshape::cli {
namespace {

/// A model that forks has no plan for all calls, so one of its plans has to be picked.
std::optional<size_t> first_forked_plan(const Model& model) {
  for (size_t i = 0; i < model.graphs.size(); ++i) {
    const Graph& graph = model.graphs[i];
    if (graph.inputs().size() == model.inputs.size() &&
        std::ranges::any_of(graph.sizes().rules(), is_fork))
      return i;
  }
  return std::nullopt;
}

Shape labels_of(const ModelInput& input) {
  return input.size_label ? Shape{*input.size_label} : input.type.shape;
}

}  // namespace

Sampler::Sampler(const Executable& executable, std::map<std::string, Bounds> ranges, uint64_t seed)
    : Sampler(executable, std::move(ranges), seed, first_forked_plan(executable.model())) {}

Sampler::Sampler(const Executable& executable, std::map<std::string, Bounds> ranges, uint64_t seed,
                 std::optional<size_t> plan)
    : executable_(executable),
      plan_(executable.plan(plan.value_or(executable.model().graphs.size() - 1))),
      facts_(executable.model().graphs[plan.value_or(0)].facts()),
      random_(seed),
      workspace_(plan_.make_workspace()) {
  for (const ModelInput& input : executable.model().inputs) {
    for (const sym::Int& label : labels_of(input)) {
      if (!input.default_value && !label.is_constant()) add_dim(label, ranges);
    }
  }
  for (const Dim& dim : dims_) ranges.erase(dim.label->name);
  if (!ranges.empty()) {
    fail("The model has no dim named {}. Its dims are: {}.", quote(ranges.begin()->first),
         join(dims_, [](const Dim& dim) { return quote(dim.label->name); }));
  }
  find_tables(plan_.graph());
}

void Sampler::add_dim(const sym::Int& label, const std::map<std::string, Bounds>& ranges) {
  if (std::ranges::any_of(dims_, [&](const Dim& dim) { return same(dim.label, label); })) return;
  const sym::Range allowed = intersect(facts_.range(facts_.simplify(label)), sym::Range::size());
  const auto given = ranges.find(label->name);
  if (given != ranges.end() && given->second.max) {
    if (given->second.min > *given->second.max)
      fail("The range for {} is empty.", quote(label->name));
    dims_.push_back({label, given->second.min, *given->second.max, true});
    return;
  }
  const sym::Wide least = std::min(std::max<sym::Wide>(allowed.lo, 1), allowed.hi);
  dims_.push_back({label, static_cast<int64_t>(least), static_cast<int64_t>(allowed.hi), false});
}

void Sampler::find_tables(const Graph& graph) {
  for (const auto& node : graph.nodes()) {
    if (const auto* region = node->as<Region>()) find_tables(*region->body);
    if (const auto* gather = node->as<Gather>()) {
      const int64_t entries = node->input(0)->dim(0).constant().value_or(1);
      int64_t& least = table_sizes_.try_emplace(gather->source, entries).first->second;
      least = std::min(least, entries);
    }
  }
}

// Free dims share a budget for their product, so that a model with many of them stays quick.
void Sampler::draw_sizes(double budget) {
  std::vector<Dim*> order;
  for (Dim& dim : dims_) order.push_back(&dim);
  std::ranges::shuffle(order, random_);
  for (Dim* dim : order) {
    const auto affordable =
        static_cast<int64_t>(std::pow(budget, std::uniform_real_distribution(0.5, 1.0)(random_)));
    const int64_t most =
        dim->has_range ? dim->max : dim->min + std::min(dim->max - dim->min, affordable - 1);
    dim->size = std::uniform_int_distribution(dim->min, most)(random_);
    if (!dim->has_range)
      budget = std::max(budget / static_cast<double>(dim->size - dim->min + 1), 1.0);
  }
}

std::vector<int64_t> Sampler::shape_of(const ModelInput& input) const {
  if (input.default_value) return input.default_value->shape();
  std::vector<int64_t> shape;
  for (const sym::Int& label : labels_of(input)) {
    const auto dim =
        std::ranges::find_if(dims_, [&](const Dim& other) { return same(other.label, label); });
    shape.push_back(dim != dims_.end() ? dim->size : static_cast<int64_t>(label->value));
  }
  return shape;
}

bool Sampler::passes_checks() {
  const std::vector<ModelInput>& inputs = executable_.model().inputs;
  for (size_t i = 0; i < inputs.size(); ++i)
    plan_.sizes().bind_input(i, shape_of(inputs[i]), workspace_.sizes);
  return plan_.enter(workspace_) == nullptr;
}

Tensor Sampler::fill(const ModelInput& input) {
  Tensor tensor(input.type.dtype, input.size_label ? std::vector<int64_t>() : shape_of(input));
  if (input.size_label) {
    write_element(tensor, 0, shape_of(input)[0]);
    return tensor;
  }
  const int64_t columns = tensor.shape().empty() ? 1 : tensor.shape().back();
  const auto table = table_sizes_.find(input.name);
  const auto up_to = [&](int64_t count) {
    return std::uniform_int_distribution<int64_t>(0, std::max<int64_t>(count - 1, 0))(random_);
  };
  std::normal_distribution<double> normal;
  int64_t length = columns;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    if (tensor.dtype() == DType::f8e8m0) {  // It has only positive values.
      write_element(tensor, i, std::exp(normal(random_)));
    } else if (is_float(tensor.dtype())) {
      write_element(tensor, i, normal(random_));
    } else if (table != table_sizes_.end()) {
      write_element(tensor, i, up_to(table->second));
    } else {
      if (i > 0 && i % columns == 0) length = 1 + up_to(columns);
      write_element(tensor, i, i % columns < length ? 1 : 0);
    }
  }
  return tensor;
}

Feed Sampler::next() {
  constexpr double kFirstBudget = 160;
  constexpr int kTries = 20000;
  constexpr double kTriesPerDoubling = 1500;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    draw_sizes(kFirstBudget * std::exp2(attempt / kTriesPerDoubling));
    if (!passes_checks()) continue;
    Feed feed;
    for (const ModelInput& input : executable_.model().inputs)
      feed.push_back(input.default_value ? std::nullopt : std::optional(fill(input)));
    return feed;
  }
  fail("Found no sizes that the model accepts. Name some with --dim.");
}

std::string Sampler::describe_sizes() const {
  return dims_.empty()
             ? "fixed sizes"
             : join(
                   dims_, [](const Dim& dim) { return fmt::format("{}={}", dim.label, dim.size); },
                   " ");
}

double Sampler::matmul_flops() const {
  const sym::ExprMap<sym::Wide> values = plan_.sizes().symbol_values(workspace_.sizes);
  double flops = 0;
  for (const Job& job : plan_.schedule().stages[0].jobs) {
    for (const Node* matmul : find_matmuls(*job.body)) {
      flops += static_cast<double>(sym::evaluate(count_operations(*matmul), values));
    }
  }
  return flops;
}

}  // namespace anyshape::cli
