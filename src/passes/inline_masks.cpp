#include <algorithm>

#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/edit_region.h"
#include "passes/masks.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

bool is_cheap(const Value* x) {
  if (x->made_by<Cast>() != nullptr) return true;
  constexpr std::array kCheap{Fn::add,        Fn::sub,         Fn::mul,         Fn::min,
                              Fn::max,        Fn::select,      Fn::equal,       Fn::less,
                              Fn::less_equal, Fn::logical_not, Fn::logical_and, Fn::logical_or};
  return std::ranges::any_of(kCheap, [&](Fn fn) { return is(x, fn); });
}

/// Whether `x` takes an element of memory for each query and key, along its last two axes.
bool is_square(const Value* x) {
  const int64_t last = x->rank() - 1;
  return last > 0 && varies_along(x, last - 1) && varies_along(x, last) &&
         !is_diagonal(x, last - 1, last);
}

/// `x`, computed anew from operands that are not square. Null if that takes too many steps.
Value* recompute(Builder& b, Value* x, int& steps_left) {
  if (!is_square(x)) return x;
  const auto* view = x->made_by<View>();
  const Value* source = view != nullptr ? x->operand(0) : x;
  if (!is_cheap(source) || --steps_left < 0) return nullptr;
  std::vector<Value*> operands;
  for (Value* operand : source->node()->inputs()) {
    if (view != nullptr) operand = b.view(operand, view->shape, view->index);
    operands.push_back(recompute(b, operand, steps_left));
    if (operands.back() == nullptr) return nullptr;
  }
  return b.add_like(*source->node(), operands);
}

/// A mask of fixed size is small enough, and is better built once for all heads.
Value* recompute_mask(Builder& b, Value* x) {
  int steps_left = 8;
  const bool grows = x->rank() >= 2 && !x->dim(-1).is_constant() && !x->dim(-2).is_constant();
  Value* result = grows ? recompute(b, x, steps_left) : nullptr;
  return result != x ? result : nullptr;
}

Value* inline_into_attention(Builder& b, const Node& node, const AttentionParts& parts) {
  std::vector<const Value*> masks;
  for (const Graph::Input& input : node.as<Region>()->body->inputs()) {
    const Value* x = input.value.get();
    if (x != parts.queries() && x != parts.keys() && x != parts.values() &&
        same(x->shape(), parts.scores->shape()) &&
        recompute_mask(b, operand_for(node, x)) != nullptr)
      masks.push_back(x);
  }
  if (masks.empty()) return nullptr;
  return edit_region(b, node, [&](const Value* inside, Value* copy) {
    return std::ranges::count(masks, inside) > 0 ? recompute_mask(b, copy) : copy;
  });
}

}  // namespace

bool InlineMasks::run(Graph& graph) const {
  return rewrite(graph, [](Builder& b, const Node& node) -> Value* {
    if (const auto parts = AttentionParts::of(node)) return inline_into_attention(b, node, *parts);
    // With a copy to itself, it fuses.
    Value* mask = node.as<VisibleRange>() != nullptr ? recompute_mask(b, node.input(0)) : nullptr;
    return mask != nullptr ? b.add_like(node, {mask}) : nullptr;
  });
}

}  // namespace anyshape
