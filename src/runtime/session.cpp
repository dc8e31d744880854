#include <algorithm>

#include "anyshape/engine.h"
#include "base/error.h"
#include "base/text.h"
#include "runtime/executable.h"

namespace anyshape {
namespace {

Tensor first_value(const Model& model, size_t index, std::span<const std::optional<Tensor>> given) {
  const auto size_of_label = [&](const sym::Int& label) {
    for (size_t i = 0; i < given.size(); ++i) {
      const Shape& labels = model.inputs[i].type.shape;
      for (size_t axis = 0; given[i] && axis < std::min(labels.size(), given[i]->shape().size());
           ++axis) {
        if (same(labels[axis], label)) return given[i]->shape()[axis];
      }
    }
    return int64_t{0};
  };
  std::vector<int64_t> shape;
  for (const sym::Int& label : model.inputs[index].type.shape)
    shape.push_back(label.constant().value_or(size_of_label(label)));
  Tensor zeros(model.inputs[index].type.dtype, std::move(shape));
  std::fill_n(zeros.data(), zeros.byte_count(), std::byte{0});
  return zeros;
}

}  // namespace

Session::Session(const Engine& engine, const std::map<std::string, std::string>& carry)
    : engine_(engine) {
  const std::vector<TensorInfo>& outputs = engine.outputs();
  for (const auto& [from, to] : carry) {
    const auto output = std::ranges::find(outputs, from, &TensorInfo::name);
    if (output == outputs.end()) {
      fail("The model has no output named {}. Its outputs are {}.", quote(from),
           join(outputs, [](const TensorInfo& info) { return quote(info.name); }));
    }
    const size_t input = engine.input_index(to);
    if (std::ranges::count(carried_, input, &Cache::input) > 0)
      fail("Two outputs are carried to input {}.", quote(to));
    if (output->dtype != engine.inputs()[input].dtype ||
        output->shape.size() != engine.inputs()[input].shape.size()) {
      fail("Output {} cannot be carried to input {}, whose type or rank differs.", quote(from),
           quote(to));
    }
    carried_.emplace_back(output - outputs.begin(), input);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(carried_, i, &Cache::output) == 0) outputs_.push_back(outputs[i]);
  }
  for (size_t i = 0; i < engine.executable_->model().state_count(); ++i)
    carried_.emplace_back(outputs.size() + i, engine.inputs().size() + i);
  // From the last output to the first, so that taking one out moves none of the rest.
  std::ranges::sort(carried_, std::greater(), &Cache::output);
}

Session::Session(const Session& other) = default;
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(const Session& other) = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

void Session::reset() {
  for (Cache& cache : carried_) cache.reset();
}

std::vector<Tensor> Session::run(const std::map<std::string, Tensor>& inputs) {
  return run_in_order(engine_.in_order(inputs));
}

std::vector<Tensor> Session::run_in_order(std::span<const std::optional<Tensor>> inputs) {
  const Executable& executable = *engine_.executable_;
  const Model& model = executable.model();
  executable.check_count(inputs.size());
  std::vector<std::optional<Tensor>> all(inputs.begin(), inputs.end());
  all.resize(model.inputs.size());
  for (const Cache& cache : carried_) {
    if (!all[cache.input()] && !cache.has_value() && !model.inputs[cache.input()].default_value)
      all[cache.input()] = first_value(model, cache.input(), inputs);
  }
  std::vector<Tensor> outputs = executable.run(all, carried_);
  for (const Cache& cache : carried_)
    outputs.erase(outputs.begin() + static_cast<int64_t>(cache.output()));
  return outputs;
}

std::map<std::string, std::string> find_carry(const Engine& engine) {
  constexpr std::string_view kPresent = "present";
  std::map<std::string, std::string> carry;
  for (const TensorInfo& output : engine.outputs()) {
    for (const char* past : {"past_key_values", "past"}) {
      const std::string input =
          output.name.starts_with(kPresent) ? past + output.name.substr(kPresent.size()) : "";
      if (!input.empty() && std::ranges::count(engine.inputs(), input, &TensorInfo::name) > 0)
        carry.emplace(output.name, input);
    }
  }
  if (carry.empty())
    fail(
        "No output named \"present...\" has an input named \"past...\". Name the outputs to "
        "carry.");
  return carry;
}

}  // namespace anyshape
