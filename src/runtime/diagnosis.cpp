#include "runtime/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "ir/compose/forks.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

std::string has_shape(const ModelInput& input, const std::vector<int64_t>& dims) {
  return fmt::format("Input {} has shape [{}]", quote(input.name), fmt::join(dims, ", "));
}

void collect_symbols(const Sizes& sizes, const sym::Expr& e, sym::ExprMap<bool>& found) {
  for (const sym::Int& symbol : sym::symbols_of(e)) {
    if (!found.emplace(symbol, true).second) continue;
    for (const Sizes::Rule& rule : sizes.rules()) {
      if (rule.kind == Sizes::Rule::Kind::define && same(rule.symbol, symbol))
        collect_symbols(sizes, rule.definition, found);
    }
  }
}

sym::Range range_in(const Graph& graph, const sym::Int& label) {
  const sym::Facts& facts = graph.facts();
  return facts.is_declared(label) ? facts.range(facts.simplify(label)) : sym::Range();
}

sym::Range usual_range(const Model& model, const sym::Int& label) {
  sym::Range range = range_in(model.graphs[0], label);
  // The first graph of a model that forks serves only some of the usual calls.
  if (std::ranges::none_of(model.graphs[0].sizes().rules(), is_fork)) return range;
  for (const Graph& graph : model.graphs) {
    const sym::Range other = range_in(graph, label);
    range = {std::min(range.lo, other.lo), std::max(range.hi, other.hi)};
  }
  return range;
}

}  // namespace

std::string explain_shape(const ModelInput& input, const std::vector<int64_t>& dims) {
  const Shape& shape = input.type.shape;
  std::string text =
      fmt::format("{}, but must be {}.", has_shape(input, dims), sym::to_string(shape));
  if (dims.size() != shape.size())
    text +=
        fmt::format("\n  Its rank is {}, and the model needs rank {}.", dims.size(), shape.size());
  if (dims.size() + 1 == shape.size())
    text += "\n  For a single example, add a batch axis of size 1.";
  return text;
}

Diagnosis::Diagnosis(const Model& model) : model_(model) {
  for (size_t input = 0; input < model.inputs.size(); ++input) {
    for (size_t axis = 0; axis < model.inputs[input].type.shape.size(); ++axis) {
      const sym::Int& name = label({input, axis});
      if (name.is_constant() || !first_axes_.try_emplace(name, Axis{input, axis}).second) continue;
      usual_ranges_[name] = usual_range(model, name);
    }
  }
}

std::vector<Diagnosis::Axis> Diagnosis::axes_behind(const Graph& graph, const Check& check) const {
  sym::ExprMap<bool> symbols;
  collect_symbols(graph.sizes(), check.condition, symbols);
  for (const sym::Int& value : check.values) collect_symbols(graph.sizes(), value, symbols);
  std::vector<Axis> involved;
  for (const Graph::Input& input : graph.inputs()) {
    const size_t index =
        std::ranges::find(model_.inputs, input.name, &ModelInput::name) - model_.inputs.begin();
    for (size_t axis = 0; axis < input.declared.shape.size(); ++axis) {
      if (symbols.contains(input.declared.shape[axis])) involved.push_back({index, axis});
    }
  }
  return involved;
}

std::string Diagnosis::source(Axis at, std::span<const Tensor* const> inputs) const {
  return fmt::format("\n  {} = {} comes from axis {} of input {}.", label(at),
                     inputs[at.input]->shape()[at.axis], at.axis,
                     quote(model_.inputs[at.input].name));
}

// Axes with one name may differ where the operators allow it, so a difference is only ever a cause.
std::string Diagnosis::explain_mismatch(const std::vector<Axis>& involved,
                                        std::span<const Tensor* const> inputs) const {
  const auto size = [&](Axis at) { return inputs[at.input]->shape()[at.axis]; };
  const auto expected = [&](const sym::Int& name) {
    return name.is_constant() ? name : sym::Int(size(first_axes_.at(name)));
  };
  for (const Axis at : involved) {
    if (expected(label(at)).is(size(at))) continue;
    const ModelInput& input = model_.inputs[at.input];
    Shape sizes = input.type.shape;
    std::ranges::transform(sizes, sizes.begin(), expected);
    return fmt::format(
        "{}, but must be {} = {}.{}\n  {}", has_shape(input, inputs[at.input]->shape()),
        sym::to_string(input.type.shape), sym::to_string(sizes),
        source(first_axes_.at(label(at)), inputs),
        at.axis == 0 ? "Give both axes the same size." : "Pad both inputs to the same length.");
  }
  return "";
}

std::string Diagnosis::explain_range(const std::vector<Axis>& involved,
                                     std::span<const Tensor* const> inputs) const {
  for (const Axis at : involved) {
    const std::vector<int64_t>& dims = inputs[at.input]->shape();
    const sym::Range range = usual_ranges_.at(label(at));
    if (dims[at.axis] >= range.lo && dims[at.axis] <= range.hi) continue;
    const bool is_long = dims[at.axis] > range.hi;
    return fmt::format("{}, but {} (axis {}) must be at {} {}.",
                       has_shape(model_.inputs[at.input], dims), label(at), at.axis,
                       is_long ? "most" : "least", is_long ? range.hi : range.lo);
  }
  return "";
}

std::string Diagnosis::explain(const Graph& graph, const Check& check,
                               const sym::ExprMap<sym::Wide>& values,
                               std::span<const Tensor* const> inputs) const {
  std::string reason = explain_failure(check, values);
  const std::vector<Axis> involved = axes_behind(graph, check);
  std::string headline = check.kind == Check::Kind::bound ? "" : explain_mismatch(involved, inputs);
  if (headline.empty()) headline = explain_range(involved, inputs);
  if (!headline.empty()) return headline + "\n  " + reason;
  for (const Axis at : involved) reason += source(at, inputs);
  const Shape symbols = sym::symbols_of(check.condition);
  for (const Graph::Input& input : graph.inputs()) {
    if (std::ranges::none_of(symbols, [&](const sym::Int& symbol) {
          return input.symbol && same(symbol, *input.symbol);
        }))
      continue;
    reason +=
        fmt::format("\n  Input {} is {}.", quote(input.name), values.at(input.symbol.value()));
  }
  return reason;
}

}  // namespace anyshape
