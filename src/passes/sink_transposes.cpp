#include <algorithm>

#include "ir/axes.h"
#include "ir/index_map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// If `x` is a view of a computed value: the axis of `x` along which that value's rows run.
std::optional<int64_t> find_row_axis(const Value* x) {
  const auto* view = x->made_by<View>();
  const Value* source = view != nullptr ? x->operand(0) : nullptr;
  if (source == nullptr || source->node() == nullptr || source->made_by<Constant>() != nullptr ||
      source->rank() < 2 || source->dim(-1).is(1))
    return std::nullopt;
  const Shape steps = as_affine(view->index.back(), x->rank()).value().steps;
  const auto unit = std::ranges::find_if(steps, [](const sym::Int& step) { return step.is(1); });
  const auto zeros = std::ranges::count_if(steps, [](const sym::Int& step) { return step.is(0); });
  return unit != steps.end() && zeros == x->rank() - 1 ? std::optional(unit - steps.begin())
                                                       : std::nullopt;
}

/// If `x` is a transpose, perhaps of a slice, that moves the last axis of a computed value: the
/// order that undoes it.
std::optional<Axes> find_undoing_order(const Value* x) {
  const std::optional<int64_t> row_axis = find_row_axis(x);
  if (!row_axis || *row_axis == x->rank() - 1 || x->operand(0)->rank() != x->rank())
    return std::nullopt;
  Axes units = all_axes(x->rank());
  std::erase_if(units, [&](int64_t axis) { return !x->dim(axis).is(1); });
  Axes order;
  auto unit = units.begin();
  for (const sym::Int& index : x->made_by<View>()->index) {
    const size_t before = order.size();
    for (const sym::Int& symbol : symbols_of(index)) {
      if (const std::optional<int64_t> axis = index_axis(symbol)) order.push_back(*axis);
    }
    if (order.size() == before && unit != units.end()) order.push_back(*unit++);
  }
  return std::ranges::is_permutation(order, all_axes(x->rank())) ? std::optional(order)
                                                                 : std::nullopt;
}

/// A gather along other axes, as in resizing, copies whole rows if they come last in its result.
Value* sink_past_gather(Builder& b, const Node& node) {
  Value* table = node.input(0);
  const int64_t indexed = std::ssize(node.inputs()) - 1;
  const int64_t last = node.output()->rank() - 1;
  const int64_t axis = find_row_axis(table).value_or(0) - indexed;
  const auto stands_still = [&](const Value* x) {
    return x->made_by<View>() != nullptr && !x->made_by<View>()->varies_along(axis);
  };
  if (axis < 0 || axis == last ||
      !std::all_of(node.inputs().begin() + 1, node.inputs().end(), stands_still))
    return nullptr;
  std::vector<Value*> operands{b.move_axis(table, indexed + axis, indexed + last)};
  for (int64_t i = 1; i <= indexed; ++i) operands.push_back(b.move_axis(node.input(i), axis, last));
  return b.move_axis(b.add(*node.as<Gather>(), operands), last, axis);
}

Value* sink(Builder& b, const Node& node) {
  const auto* reduce = node.as<Reduce>();
  const auto* concat = node.as<Concat>();
  const auto* cast = node.as<Cast>();
  if (reduce == nullptr && concat == nullptr && cast == nullptr &&
      node.as<Elementwise>() == nullptr)
    return nullptr;
  // An operand that is no view would have to be read across its rows instead.
  std::optional<Axes> order;
  for (const Value* x : node.inputs()) {
    const std::optional<Axes> own = find_undoing_order(x);
    if (x->made_by<View>() == nullptr || (own && order && own != order)) return nullptr;
    if (own) order = own;
  }
  if (!order) return nullptr;

  std::vector<Value*> operands;
  for (Value* x : node.inputs()) operands.push_back(b.transpose(x, *order));
  Axes redo(order->size());
  for (int64_t axis = 0; axis < std::ssize(redo); ++axis) redo[(*order)[axis]] = axis;
  if (reduce != nullptr)
    return b.transpose(b.add(Reduce(reduce->fn, redo[reduce->axis]), operands), redo);
  if (concat != nullptr) return b.transpose(b.add(Concat(redo[concat->axis]), operands), redo);
  return b.transpose(
      cast != nullptr ? b.add(*cast, operands) : b.add(*node.as<Elementwise>(), operands), redo);
}

}  // namespace

bool SinkTransposes::run(Graph& graph) const {
  return rewrite(graph, [](Builder& b, const Node& node) -> Value* {
    // A transpose that has sunk to another view must merge with it for the next node to see
    // through.
    const auto* view = node.as<View>();
    if (view != nullptr && node.input(0)->made_by<View>() != nullptr)
      return b.view(node.input(0), view->shape, view->index);
    return node.as<Gather>() != nullptr ? sink_past_gather(b, node) : sink(b, node);
  });
}

}  // namespace anyshape
