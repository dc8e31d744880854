#include "ir/evaluate.h"

#include "base/error.h"
#include "base/text.h"

#include <algorithm>
#include "ir/index_map.h"
#include "ir/ops.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

using Symbols = sym::ExprMap<sym::Wide>;

void apply_rules(const Sizes& sizes, int stage, Symbols& symbols) {
  for (const Sizes::Rule& rule : sizes.rules()) {
    const sym::Bool& condition = rule.check.condition;
    if (rule.kind == Sizes::Rule::Kind::define && sizes.facts().stage(rule.symbol) == stage) {
      symbols[rule.symbol] = sym::evaluate(rule.definition, symbols);
    } else if (sizes.facts().stage(condition) == stage && sym::evaluate(condition, symbols) != 1) {
      fail("The sizes fail the check {}.", sym::to_string(condition));
    }
  }
}

}  // namespace

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs) {
  ANYSHAPE_ASSERT(inputs.size() == graph.inputs().size());
  Symbols symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = graph.inputs()[i].declared;
    const std::vector<int64_t>& dims = inputs[i].shape();
    bool fits = inputs[i].dtype() == type.dtype && dims.size() == type.shape.size();
    for (size_t axis = 0; fits && axis < dims.size(); ++axis) {
      if (type.shape[axis].kind() == sym::Kind::symbol)
        symbols.try_emplace(type.shape[axis], dims[axis]);
      fits = sym::evaluate(type.shape[axis], symbols) == dims[axis];
    }
    if (!fits) fail("Input {} must be {}.", quote(graph.inputs()[i].name), to_string(type));
    if (const auto& symbol = graph.inputs()[i].symbol)
      symbols[*symbol] = *inputs[i].data<int64_t>();
  }
  apply_rules(graph.sizes(), 0, symbols);
  return evaluate_subgraph(graph, inputs, symbols);
}

std::vector<Tensor> evaluate_subgraph(const Graph& graph, const std::vector<Tensor>& inputs,
                                      Symbols& symbols) {
  std::unordered_map<const Value*, int> uses = count_uses(graph);
  std::unordered_map<const Value*, Tensor> live;
  const auto consume = [&](const std::vector<Value*>& values) {
    std::vector<Tensor> tensors;
    for (const Value* value : values) {
      tensors.push_back(live.at(value));
      if (--uses[value] == 0) live.erase(value);
    }
    return tensors;
  };
  for (size_t i = 0; i < inputs.size(); ++i) live[graph.inputs()[i].value.get()] = inputs[i];
  for (const auto& node : graph.nodes()) {
    std::vector<Tensor> results = node->op().evaluate({*node, consume(node->inputs()), symbols});
    for (size_t i = 0; i < results.size(); ++i)
      live[node->outputs()[i].get()] = std::move(results[i]);
    for (const sym::Int& symbol : node->op().defined_symbols()) {
      apply_rules(graph.sizes(), graph.facts().stage(symbol), symbols);
    }
  }
  return consume(graph.outputs());
}

std::optional<Tensor> evaluate_constant(const Value* x) {
  if (const auto* constant = x->made_by<Constant>()) return constant->value;
  const Node* node = x->node();
  const auto* view = x->made_by<View>();
  const bool is_plain = view != nullptr || x->made_by<Reshape>() != nullptr ||
                        x->made_by<Concat>() != nullptr || x->made_by<Cast>() != nullptr ||
                        x->made_by<Elementwise>() != nullptr || x->made_by<Iota>() != nullptr;
  if (!is_plain || !fixed_dims(x->shape()) || (view != nullptr && !has_only_indices(view->index)))
    return std::nullopt;
  sym::ExprMap<sym::Wide> no_symbols;
  Call call{*node, {}, no_symbols};
  for (const Value* input : node->inputs()) {
    const std::optional<Tensor> value = evaluate_constant(input);
    if (!value) return std::nullopt;
    const bool is_aligned =
        reinterpret_cast<uintptr_t>(value->data()) % size_of(value->dtype()) == 0;
    call.inputs.push_back(is_aligned ? *value : value->clone());
  }
  return node->op().evaluate(call)[0];
}

}  // namespace anyshape
