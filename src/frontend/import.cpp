#include "frontend/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "frontend/ways.h"
#include "ir/compose/forks.h"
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

void check_bounds_fit(const std::vector<ModelInput>& inputs, const CompileOptions& options) {
  std::set<std::string> labels;
  for (const ModelInput& input : inputs) {
    if (input.size_label) labels.insert((*input.size_label)->name);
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

/// The label if it is still free, and else a name after the input.
sym::Int own_symbol(const Graph& graph, const sym::Int& label, const sym::Int& fallback) {
  const auto is_taken = [&](const sym::Int& symbol) {
    return symbol->name.starts_with('$') || graph.facts().is_declared(symbol);
  };
  sym::Int symbol = is_taken(label) ? fallback : label;
  while (is_taken(symbol)) symbol = sym::symbol("_" + symbol->name);
  return symbol;
}

Value* add_input(Builder& b, const ModelInput& input) {
  Graph& graph = b.graph();
  if (input.size_label) {
    const sym::Int symbol = own_symbol(graph, *input.size_label, sym::symbol(input.name));
    graph.add_size_input(input.name, symbol);
    return b.size(symbol);
  }
  Shape shape;
  for (const sym::Int& label : input.type.shape) {
    shape.push_back(label.is_constant()
                        ? label
                        : own_symbol(graph, label, axis_label(input.name, std::ssize(shape))));
    graph.sizes().declare_input({shape.back()});
  }
  return graph.add_input(input.name, {input.type.dtype, shape});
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

void import_graph(const std::vector<ModelInput>& inputs, Labels labels,
                  const CompileOptions& options, const Convert& convert, bool may_assume,
                  Graph& graph, Forks& forks) {
  Builder b(graph, may_assume, &forks);
  std::vector<Value*> values;
  for (const ModelInput& input : inputs) {
    // Assuming that defaults are left alone makes them constants, which can be folded and packed.
    const bool is_built_in = may_assume && input.default_value && !input.is_state;
    values.push_back(is_built_in ? b.constant(*input.default_value) : add_input(b, input));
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
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& label = inputs[i].size_label;
    if (label && options.dims.contains((*label)->name)) {
      add_bounds(graph, b.sizes_of(values[i])[0], options.dims.at((*label)->name),
                 "dim " + quote((*label)->name));
    }
  }
  sym::ExprMap<sym::Int> first_with_label;
  const auto tie = [&](const sym::Int& label, const sym::Int& size) {
    const sym::Int& first = first_with_label.try_emplace(label, size).first->second;
    if (labels == Labels::advisory) {
      b.assume(size == first);
    } else {
      b.require(size == first, "needs the sizes {} and {} to be equal", {first, size});
    }
  };
  for_each_axis([&](const ModelInput& input, int64_t axis, const sym::Int& size) {
    tie(input.type.shape[axis], size);
  });
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto& label = inputs[i].size_label) tie(*label, b.sizes_of(values[i])[0]);
  }
  graph.set_outputs(convert(b, values));
}

/// Whether the graph serves every call that goes its way at the forks.
bool is_general(const Graph& graph, size_t input_count) {
  return graph.inputs().size() == input_count &&
         std::ranges::none_of(graph.sizes().rules(), [](const Sizes::Rule& rule) {
           return rule.check.kind == Check::Kind::assume && !is_fork(rule);
         });
}

}  // namespace

sym::Int axis_label(const std::string& input, int64_t axis) {
  return sym::symbol(fmt::format("{}.{}", input, axis));
}

std::vector<Graph> import_graphs(const std::vector<ModelInput>& inputs, Labels labels,
                                 const CompileOptions& options, const Convert& convert) {
  check_bounds_fit(inputs, options);
  const auto import = [&](bool may_assume) {
    return build_each_way([&](Graph& graph, Forks& forks) {
      import_graph(inputs, labels, options, convert, may_assume, graph, forks);
    });
  };
  std::vector<Graph> graphs;
  try {
    Ways usual = import(true);
    const auto general = [&](const Graph& graph) { return is_general(graph, inputs.size()); };
    if (std::ranges::all_of(usual.built, general) && std::ranges::all_of(usual.refusing, general))
      return all_graphs(std::move(usual));
    graphs = std::move(usual.built);
  } catch (const Error&) {
    // The assumptions may be what the model cannot meet. If not, the error comes again below.
  }
  for (Graph& general : all_graphs(import(false))) graphs.push_back(std::move(general));
  return graphs;
}

}  // namespace anyshape
