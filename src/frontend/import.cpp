#include "frontend/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

void check_bounds(const Bounds& bounds, const std::string& what) {
  const int64_t opt = bounds.opt.value_or(bounds.min);
  if (bounds.min < 0 || opt < bounds.min || opt > bounds.max.value_or(opt)) {
    fail("The bounds for {} must have 0 <= min <= opt <= max, but are ({}, {}, {}).", what,
         bounds.min, opt, bounds.max.value_or(opt));
  }
}

void check_options(const std::vector<ModelInput>& inputs, const CompileOptions& options) {
  std::set<std::string> labels;
  for (const ModelInput& input : inputs) {
    for (const sym::Int& dim : input.type.shape) {
      if (!dim.is_constant()) labels.insert(dim->name);
    }
  }
  for (const auto& [label, bounds] : options.dims) {
    if (!labels.contains(label)) {
      fail("The model has no dim named {}. Its dims are: {}.", quote(label),
           labels.empty() ? "all fixed" : join(labels, quote));
    }
    check_bounds(bounds, "dim " + quote(label));
  }
  for (const auto& [name, axes] : options.inputs) {
    const auto input = std::ranges::find(inputs, name, &ModelInput::name);
    if (input == inputs.end()) {
      fail("The model has no input named {}. Its inputs are: {}.", quote(name),
           join(inputs, [](const ModelInput& other) { return quote(other.name); }));
    }
    if (axes.size() != input->type.shape.size()) {
      fail("Input {} has shape {}, but its bounds have {} axes.", quote(name),
           sym::to_string(input->type.shape), axes.size());
    }
    for (const Bounds& bounds : axes) check_bounds(bounds, "input " + quote(name));
  }
}

/// The label for the first axis that has it, and a name after its input for each later one.
Shape own_symbols(const Graph& graph, const ModelInput& input) {
  Shape shape;
  for (const sym::Int& label : input.type.shape) {
    const auto is_taken = [&](const sym::Int& symbol) {
      return symbol->name.starts_with('$') || graph.facts().is_declared(symbol);
    };
    sym::Int symbol =
        label.is_constant() || !is_taken(label) ? label : axis_label(input.name, std::ssize(shape));
    while (is_taken(symbol)) symbol = sym::symbol("_" + symbol->name);
    graph.sizes().declare_input({symbol});
    shape.push_back(symbol);
  }
  return shape;
}

void add_bounds(Graph& graph, const sym::Int& size, const Bounds& bounds, const std::string& what) {
  const sym::Bool within = size >= bounds.min && size <= bounds.max.value_or(INT64_MAX);
  const std::string range = bounds.max ? fmt::format("{} to {}", bounds.min, *bounds.max)
                                       : fmt::format("{} and up", bounds.min);
  const sym::Bool condition = graph.facts().simplify(within);
  if (condition.is(false)) {
    const sym::Range allowed = graph.facts().range(graph.facts().simplify(size));
    fail("The bounds for {}, {}, leave no size: the model or other bounds allow only {} to {}.",
         what, range, allowed.lo, allowed.hi);
  }
  if (condition.is(true)) return;
  graph.sizes().add({Check::Kind::bound,
                     condition,
                     "The engine was compiled for " + what,
                     "in " + range + ", not {}",
                     {size}});
}

Graph import_graph(const std::vector<ModelInput>& inputs, const CompileOptions& options,
                   const Convert& convert, bool may_assume) {
  Graph graph;
  Builder b(graph, may_assume);
  std::vector<Value*> values;
  for (const ModelInput& input : inputs) {
    // Assuming that defaults are left alone makes them constants, which can be folded and packed.
    values.push_back(
        may_assume && input.default_value
            ? b.constant(*input.default_value)
            : graph.add_input(input.name, {input.type.dtype, own_symbols(graph, input)}));
  }
  const auto for_each_axis = [&](auto visit) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (int64_t axis = 0; axis < values[i]->rank(); ++axis)
        visit(inputs[i], axis, values[i]->dim(axis));
    }
  };
  for_each_axis([&](const ModelInput& input, int64_t axis, const sym::Int& size) {
    const sym::Int& label = input.type.shape[axis];
    if (!label.is_constant() && options.dims.contains(label->name)) {
      add_bounds(graph, size, options.dims.at(label->name), "dim " + quote(label->name));
    }
    if (options.inputs.contains(input.name)) {
      add_bounds(graph, size, options.inputs.at(input.name)[axis],
                 fmt::format("axis {} of input {}", axis, quote(input.name)));
    }
  });
  sym::ExprMap<sym::Int> first_with_label;
  for_each_axis([&](const ModelInput& input, int64_t axis, const sym::Int& size) {
    b.assume(size == first_with_label.try_emplace(input.type.shape[axis], size).first->second);
  });
  graph.set_outputs(convert(b, values));
  return graph;
}

}  // namespace

sym::Int axis_label(const std::string& input, int64_t axis) {
  return sym::symbol(fmt::format("{}.{}", input, axis));
}

std::vector<Graph> import_graphs(const std::vector<ModelInput>& inputs,
                                 const CompileOptions& options, const Convert& convert) {
  check_options(inputs, options);
  std::vector<Graph> graphs;
  try {
    graphs.push_back(import_graph(inputs, options, convert, true));
    const auto is_assumption = [](const Sizes::Rule& rule) {
      return rule.check.kind == Check::Kind::assume;
    };
    if (graphs[0].inputs().size() == inputs.size() &&
        std::ranges::none_of(graphs[0].sizes().rules(), is_assumption)) {
      return graphs;
    }
  } catch (const Error&) {
    // The assumptions may be what the model cannot meet. If not, the error comes again below.
  }
  graphs.push_back(import_graph(inputs, options, convert, false));
  return graphs;
}

}  // namespace anyshape
