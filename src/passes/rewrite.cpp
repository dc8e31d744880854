#include "passes/rewrite.h"

#include "base/scalar.h"
#include "ir/index_map.h"
#include "passes/passes.h"

namespace anyshape {

bool rewrite(Graph& graph, const Rule& rule) {
  std::unordered_map<const Value*, Value*> replacements;
  const auto current = [&](Value* value) {
    const auto found = replacements.find(value);
    return found != replacements.end() ? found->second : value;
  };
  Builder b(graph);
  for (auto& taken : graph.take_nodes()) {
    const Node& node = *graph.put(std::move(taken), current);
    if (node.outputs().size() != 1 || dynamic_cast<const Control*>(&node.op()) != nullptr) continue;
    b.set_origin(node.origin());
    Value* replacement = rule(b, node);
    if (replacement != nullptr && replacement != node.output())
      replacements[node.output()] = replacement;
  }
  std::vector<Value*> outputs = graph.outputs();
  for (Value*& output : outputs) output = current(output);
  graph.set_outputs(std::move(outputs));
  RemoveDeadCode().run(graph);
  return !replacements.empty();
}

bool is(const Value* x, Fn fn) {
  const auto* op = x->made_by<Elementwise>();
  return op != nullptr && op->fn == fn;
}

std::optional<double> uniform_value(const Value* x) {
  while (x->made_by<View>() != nullptr) x = x->operand(0);
  const auto* constant = x->made_by<Constant>();
  if (constant == nullptr || constant->value.element_count() != 1) return std::nullopt;
  return read_element<double>(constant->value, 0);
}

std::optional<std::pair<Value*, double>> split_constant(const Value* x, Fn fn) {
  if (!is(x, fn)) return std::nullopt;
  if (const auto c = uniform_value(x->operand(1))) return std::pair(x->operand(0), *c);
  const bool commutes =
      fn == Fn::add || fn == Fn::mul || fn == Fn::logical_and || fn == Fn::logical_or;
  if (const auto c = uniform_value(x->operand(0)); c && commutes)
    return std::pair(x->operand(1), *c);
  return std::nullopt;
}

std::optional<std::pair<Value*, double>> split_scale(const Value* x) {
  if (const auto divided = split_constant(x, Fn::div))
    return std::pair(divided->first, 1 / divided->second);
  return split_constant(x, Fn::mul);
}

Value* per_row_source(const Value* x) {
  const auto* view = x->made_by<View>();
  if (view == nullptr || x->rank() == 0) return nullptr;
  Value* source = x->operand(0);
  if (!same(source->shape(), with_dim(x->shape(), x->rank() - 1, 1))) return nullptr;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (!same(view->index[axis], source->dim(axis).is(1) ? sym::Int(0) : index_symbol(axis)))
      return nullptr;
  }
  return source;
}

bool varies_along(const Value* x, int64_t axis) {
  const auto* view = x->made_by<View>();
  return !x->dim(axis).is(1) && (view == nullptr || view->varies_along(axis));
}

Value* without_repeats(Builder& b, Value* x, int64_t count) {
  const auto* view = x->made_by<View>();
  Shape shape = x->shape();
  for (int64_t axis = 0; axis < count; ++axis) {
    if (!varies_along(x, axis)) shape[axis] = 1;
  }
  return same(shape, x->shape()) ? x : b.view(x->operand(0), shape, view->index);
}

}  // namespace anyshape
