#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/scalar.h"
#include "cli/commands.h"
#include "ir/compose/forks.h"
#include "ir/evaluate.h"
#include "runtime/compile.h"
#include "runtime/difference.h"
#include "runtime/engine_file.h"

namespace anyshape::cli {
namespace {

/// The outputs of a call, or why it was refused.
struct Outcome {
  std::vector<Tensor> outputs;
  std::string refusal;
};

template <class Call>
Outcome attempt(const Call& call) {
  try {
    return {call(), ""};
  } catch (const Error& error) {
    return {{}, error.what()};
  }
}

/// Whether the first check on entry that the call fails, if any, is one of the graph's assumptions.
bool is_for_other_graph(const Graph& graph, const std::vector<Tensor>& inputs) {
  if (graph.inputs().size() != inputs.size()) return true;
  sym::ExprMap<sym::Wide> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Graph::Input& input = graph.inputs()[i];
    if (input.symbol) values[*input.symbol] = read_element<int64_t>(inputs[i], 0);
    for (size_t axis = 0; axis < input.declared.shape.size(); ++axis) {
      const sym::Int& dim = input.declared.shape[axis];
      if (!dim.is_constant()) values[dim] = inputs[i].shape()[axis];
    }
  }
  for (const Sizes::Rule& rule : graph.sizes().rules()) {
    const sym::Bool& condition = rule.check.condition;
    if (rule.kind == Sizes::Rule::Kind::define && graph.facts().stage(rule.symbol) == 0) {
      values[rule.symbol] = sym::evaluate(rule.definition, values);
    } else if (graph.facts().stage(condition) == 0 && sym::evaluate(condition, values) != 1) {
      return rule.check.kind == Check::Kind::assume;
    }
  }
  return false;
}

/// Runs the last graph that is for this call, which is the one that assumes least.
Outcome run_reference(const Model& model, const Feed& feed) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < feed.size(); ++i)
    inputs.push_back(feed[i] ? *feed[i] : model.inputs[i].default_value->clone());
  size_t index = model.graphs.size() - 1;
  while (index > 0 && is_for_other_graph(model.graphs[index], inputs)) --index;
  if (model.graphs[index].inputs().size() != inputs.size()) return {{}, "No graph takes the call."};
  return attempt([&] { return evaluate(model.graphs[index], inputs); });
}

/// One sampler, or one for each plan of a model that forks, because few sizes may lead to a plan.
std::vector<Sampler> make_samplers(const Executable& executable, const Arguments& arguments) {
  const Model& model = executable.model();
  std::vector<Sampler> samplers;
  for (size_t plan = 0; plan < model.graphs.size(); ++plan) {
    const Graph& graph = model.graphs[plan];
    if (graph.inputs().size() != model.inputs.size() ||
        std::ranges::none_of(graph.sizes().rules(), is_fork))
      continue;
    const Sampler sampler(executable, arguments.options.dims, arguments.seed + plan, plan);
    try {
      Sampler(sampler).next();
      samplers.push_back(sampler);
    } catch (const Error& error) {
      fmt::print("skip  plan {}  {}\n", plan + 1, error.what());
    }
  }
  if (samplers.empty()) samplers.emplace_back(executable, arguments.options.dims, arguments.seed);
  return samplers;
}

}  // namespace

int verify_command(const Arguments& arguments) {
  const auto executable = open_executable(arguments);
  // A model file gives the graph before any pass, so the passes are checked as well as the kernels.
  const auto source = is_engine_file(arguments.model) ? nullptr : open_model(arguments.model);
  std::optional<Model> original;
  if (source != nullptr) original = source->import(arguments.options);

  std::vector<Sampler> samplers = make_samplers(*executable, arguments);
  int compared = 0;
  int failed = 0;
  for (int sample = 0; sample < std::max<int64_t>(arguments.samples, std::ssize(samplers));
       ++sample) {
    Sampler& sampler = samplers[sample % samplers.size()];
    const Feed feed = sampler.next();
    const Outcome actual = attempt([&] { return executable->run(feed); });
    const Outcome expected = run_reference(original ? *original : executable->model(), feed);
    if (!actual.refusal.empty() && !expected.refusal.empty()) {
      fmt::print("skip  {}  Both refuse these inputs: {}\n", sampler.describe_sizes(),
                 actual.refusal);
      continue;
    }
    const std::string refusal = actual.refusal + expected.refusal;
    double error = refusal.empty() ? 0 : HUGE_VAL;
    for (size_t i = 0; refusal.empty() && i < actual.outputs.size(); ++i)
      error = std::max(error,
                       Difference().add(actual.outputs[i], expected.outputs[i]).relative_error());
    const bool agrees = error <= arguments.tolerance;
    ++compared;
    failed += agrees ? 0 : 1;
    fmt::print(
        "{}  {}  {}\n", agrees ? "ok  " : "FAIL", sampler.describe_sizes(),
        refusal.empty() ? fmt::format("error {:.1e}", error) : "Only one side refuses: " + refusal);
  }
  if (compared == 0) fail("The model refused every sample, so nothing was verified.");
  fmt::print("{} of {} samples match the reference evaluator within {:g}.\n", compared - failed,
             compared, arguments.tolerance);
  return failed == 0 ? 0 : 1;
}

}  // namespace anyshape::cli
