#include <fmt/core.h>

#include <cmath>

#include "base/scalar.h"
#include "cli/commands.h"
#include "ir/evaluate.h"
#include "runtime/compile.h"
#include "runtime/engine_file.h"

namespace anyshape::cli {
namespace {

/// The relative L2 error. It is infinite if shapes, integers, NaNs or infinities differ.
double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) return HUGE_VAL;
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    if (!is_float(expected.dtype())) {
      if (read_element<int64_t>(actual, i) != read_element<int64_t>(expected, i)) return HUGE_VAL;
      continue;
    }
    const auto a = read_element<double>(actual, i);
    const auto b = read_element<double>(expected, i);
    if (std::isfinite(a) && std::isfinite(b)) {
      error += (a - b) * (a - b);
      norm += b * b;
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return HUGE_VAL;
    }
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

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

Outcome run_reference(const Model& model, const Feed& feed) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < feed.size(); ++i)
    inputs.push_back(feed[i] ? *feed[i] : model.inputs[i].default_value->clone());
  return attempt([&] { return evaluate(model.graphs.back(), inputs); });
}

}  // namespace

int verify_command(const Arguments& arguments) {
  const auto executable = open_executable(arguments);
  // A model file gives the graph before any pass, so the passes are checked as well as the kernels.
  const auto source = is_engine_file(arguments.model) ? nullptr : open_model(arguments.model);
  std::optional<Model> original;
  if (source != nullptr) original = source->import(arguments.options);

  Sampler sampler(*executable, arguments.options.dims, arguments.seed);
  int compared = 0;
  int failed = 0;
  for (int sample = 0; sample < arguments.samples; ++sample) {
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
      error = std::max(error, relative_error(actual.outputs[i], expected.outputs[i]));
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
