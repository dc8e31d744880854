#include "runtime/choose_precision.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "passes/pipeline.h"
#include "runtime/calibration.h"

namespace anyshape {
namespace {

/// By a layer's name, the error of the outputs when it alone is rounded.
using Sensitivities = std::map<std::string, double>;

/// The fastest precision that leaves most of the bound to the layers that stay narrow.
Precision find_safer(const Calibration& calibration, const QuantizeChoices& choices, double bound) {
  for (const Precision safer : {Precision::int8, Precision::int16}) {
    const bool is_finer = choices.precision > safer ||
                          (safer == Precision::int16 && choices.precision == Precision::bf16);
    if (is_finer && calibration.measure({safer, {}, choices.ranges}) <= bound / 2) return safer;
  }
  const double noise = calibration.measure({});
  if (noise > bound) {
    fail(
        "max_error is {:g}, but two runs in float32 differ by {:.2g}. Does the model have random "
        "operators?",
        bound, noise);
  }
  return Precision::fp32;
}

/// Makes exceptions of the most sensitive layers, as few as meet the bound.
Sensitivities meet_bound(const Calibration& calibration, QuantizeChoices& choices, double bound) {
  std::vector<Quantized> layers;
  if (calibration.measure(choices, &layers) <= bound) return {};
  const Precision safer = find_safer(calibration, choices, bound);
  Sensitivities errors;
  for (const Quantized& layer : layers)
    errors[layer.name] =
        calibration.measure({Precision::fp32, {{layer.name, choices.precision}}, choices.ranges});
  std::ranges::stable_sort(layers, std::greater(),
                           [&](const Quantized& layer) { return errors[layer.name]; });
  const auto keep = [&](size_t count) {
    choices.exceptions.clear();
    for (size_t i = 0; i < count; ++i) choices.exceptions[layers[i].name] = safer;
  };
  size_t too_few = 0;
  size_t enough = layers.size();
  while (enough > too_few + 1) {
    const size_t middle = (too_few + enough) / 2;
    keep(middle);
    (calibration.measure(choices) <= bound ? enough : too_few) = middle;
  }
  keep(enough);
  return errors;
}

std::string list_layers(const std::vector<Quantized>& layers, const Sensitivities& errors) {
  if (layers.empty())
    return "  No matmul, convolution or table has float32 weights large enough to gain.\n";
  std::string text;
  for (const Quantized& layer : layers) {
    text += fmt::format("  {:5}  weights off by {:.1e}", name(layer.precision), layer.weight_error);
    if (errors.contains(layer.name))
      text += fmt::format(", outputs by {:.1e} if it alone is narrow", errors.at(layer.name));
    text +=
        fmt::format("  {}{}\n", layer.name, layer.has_fixed_scale ? ", with a fixed scale" : "");
  }
  return text;
}

}  // namespace

void apply_precision(Model& model, const CompileOptions& options, ConstantPool& pool) {
  QuantizeChoices choices{to_precision(options.precision)};
  if (choices.precision == Precision::fp32) return;
  model.notes += fmt::format("Precision: {}\n", options.precision);
  Sensitivities errors;
  if (!options.calibration.empty()) {
    const Calibration calibration(model, options, pool);
    choices.ranges = calibration.find_ranges();
    if (options.max_error) errors = meet_bound(calibration, choices, *options.max_error);
    model.notes +=
        fmt::format("  Largest relative error of an output on {} calibration feeds: {:.2e}\n",
                    options.calibration.size(), calibration.measure(choices));
  }
  std::vector<Quantized> layers;
  run_pass(Quantize{pool, choices, &layers}, model);
  model.notes += list_layers(layers, errors);
}

}  // namespace anyshape
