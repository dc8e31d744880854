#include "runtime/calibration.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/axes.h"
#include "ir/builder.h"
#include "passes/pipeline.h"
#include "runtime/difference.h"
#include "runtime/executable.h"

namespace anyshape {
namespace {

/// The least, the greatest and the sum of squares at each position of the last axis, as rows.
Value* summarize(Builder& b, Value* x) {
  const Axes rows = axes_between(0, x->rank() - 1);
  std::vector<Value*> parts{b.reduce(Fn::min, x, rows), b.reduce(Fn::max, x, rows),
                            b.reduce(Fn::add, b.apply(Fn::mul, {x, x}), rows)};
  for (Value*& part : parts) part = b.reinterpret(part, {1, x->dim(-1)});
  return b.concat(parts, 0);
}

/// Puts a summary for each layer before the model's own outputs, and returns the layers' names.
std::vector<std::string> add_summaries(Model& model, ConstantPool& pool) {
  std::vector<std::string> names;
  std::vector<std::vector<Value*>> summaries;
  for (Graph& graph : model.graphs) {
    std::vector<Layer> layers;
    for (const auto& node : graph.nodes()) {
      if (const std::optional<Layer> layer = Layer::at(*node, pool)) layers.push_back(*layer);
    }
    Builder b(graph);
    summaries.emplace_back(names.size());
    for (const Layer& layer : layers) {
      names.push_back(layer.name());
      summaries.back().push_back(summarize(b, layer.observed()));
    }
  }
  for (size_t i = 0; i < model.graphs.size(); ++i) {
    Graph& graph = model.graphs[i];
    std::vector<Value*>& outputs = summaries[i];
    outputs.resize(names.size());
    std::ranges::replace(outputs, nullptr, Builder(graph).filled({3, 0}, 0, DType::f32));
    outputs.insert(outputs.end(), graph.outputs().begin(), graph.outputs().end());
    graph.set_outputs(outputs);
  }
  model.output_names.insert(model.output_names.begin(), names.begin(), names.end());
  return names;
}

void widen(InputRange& range, const Tensor& summary) {
  const int64_t count = summary.shape()[1];
  for (std::vector<float>* row : {&range.least, &range.most, &range.squares}) row->resize(count);
  const float* rows = summary.data<float>();
  for (int64_t k = 0; k < count; ++k) {
    // Infinities and NaNs say nothing of the usual range.
    if (!std::isfinite(rows[2 * count + k])) continue;
    range.least[k] = std::min(range.least[k], rows[k]);
    range.most[k] = std::max(range.most[k], rows[count + k]);
    range.squares[k] += rows[2 * count + k];
  }
}

}  // namespace

Calibration::Calibration(const Model& model, const CompileOptions& options, ConstantPool& pool)
    : model_(model), options_(options), pool_(pool) {
  run(model.clone(), [&](size_t, Outputs outputs) { expected_.push_back(std::move(outputs)); });
}

void Calibration::run(Model model, const std::function<void(size_t, Outputs)>& take) const {
  lower(model, pool_);
  const auto executable =
      std::make_shared<Executable>(std::move(model), options_.threads, options_.use_openmp);
  const Engine engine(executable);
  for (size_t i = 0; i < options_.calibration.size(); ++i) {
    const CalibrationFeed& feed = options_.calibration[i];
    try {
      executable->check_count(feed.positional.size());
      std::vector<std::optional<Tensor>> inputs(feed.positional.begin(), feed.positional.end());
      inputs.resize(engine.inputs().size());
      for (const auto& [name, tensor] : feed.named) inputs[engine.input_index(name)] = tensor;
      take(i, executable->run(inputs));
    } catch (const Error& error) {
      fail("Calibration feed {} fails. {}", i + 1, error.what());
    }
  }
}

InputRanges Calibration::find_ranges() const {
  Model model = model_.clone();
  const std::vector<std::string> names = add_summaries(model, pool_);
  InputRanges ranges;
  run(std::move(model), [&](size_t, const Outputs& outputs) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (outputs[i].element_count() > 0) widen(ranges[names[i]], outputs[i]);
    }
  });
  return ranges;
}

double Calibration::measure(const QuantizeChoices& choices, std::vector<Quantized>* record) const {
  Model model = model_.clone();
  run_pass(Quantize{pool_, choices, record}, model);
  std::vector<Difference> differences(model_.output_names.size());
  run(std::move(model), [&](size_t feed, const Outputs& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) differences[i].add(outputs[i], expected_[feed][i]);
  });
  double largest = 0;
  for (const Difference& difference : differences)
    largest = std::max(largest, difference.relative_error());
  return largest;
}

}  // namespace anyshape
