#include <algorithm>

#include "anyshape/error.h"
#include "ir/index_map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

constexpr sym::Wide kAlwaysFolded = 1024;  // Elements.

bool has_fixed_shape(const Value* x) { return fixed_dims(x->shape()).has_value(); }

/// The constant that `x` is, or is a fixed view of.
const Constant* constant_behind(const Value* x) {
  if (const auto* view = x->made_by<View>()) {
    return has_only_indices(view->index) && has_fixed_shape(x) ? constant_behind(x->operand(0))
                                                               : nullptr;
  }
  return x->made_by<Constant>();
}

Tensor evaluate_fixed(const Node& node) {
  sym::ExprMap<sym::Wide> no_symbols;
  Call call{node, {}, no_symbols};
  for (const Value* input : node.inputs()) call.inputs.push_back(evaluate_fixed(*input->node()));
  return node.op().evaluate(call)[0];
}

bool is_foldable(const Node& node) {
  // A view of a constant costs nothing as it is, and shares its memory.
  if (node.inputs().empty() || node.as<View>() != nullptr || node.as<Region>() != nullptr)
    return false;
  if (const auto* scatter = node.as<Scatter>();
      scatter != nullptr && !has_only_indices(scatter->index))
    return false;
  sym::Wide budget = kAlwaysFolded;
  for (const Value* input : node.inputs()) {
    const Constant* constant = constant_behind(input);
    if (constant == nullptr) return false;
    budget += constant->value.element_count();
  }
  const auto is_small = [&](const Value* x) {
    return has_fixed_shape(x) && sym::product(x->shape())->value <= budget;
  };
  return is_small(node.output()) && std::ranges::all_of(node.inputs(), is_small);
}

}  // namespace

bool FoldConstants::run(Graph& graph) const {
  return rewrite(graph, [&](Builder& b, const Node& node) -> Value* {
    if (!is_foldable(node)) return nullptr;
    try {
      return b.constant(pool.intern(evaluate_fixed(node)));
    } catch (const Error&) {
      // A bad index or a division by zero is the call's to report, with its origin.
      return nullptr;
    }
  });
}

}  // namespace anyshape
