#include <algorithm>

#include "ir/axes.h"
#include "ir/index_map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// If `x` is a transpose that moves the last axis of a computed value: the order that undoes it.
std::optional<Axes> find_undoing_order(const Value* x) {
  const auto* view = x->made_by<View>();
  if (view == nullptr) return std::nullopt;
  const Value* source = x->operand(0);
  if (source->node() == nullptr || source->made_by<Constant>() != nullptr ||
      source->rank() != x->rank() || x->rank() < 2 || source->dim(-1).is(1) ||
      !invert(view->index, view->shape, source->shape())) {
    return std::nullopt;
  }
  Axes units = all_axes(x->rank());
  std::erase_if(units, [&](int64_t axis) { return !x->dim(axis).is(1); });
  Axes order;
  auto unit = units.begin();
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    order.push_back(source->dim(axis).is(1) ? *unit++ : index_axis(view->index[axis]).value());
  return order.back() != x->rank() - 1 ? std::optional(order) : std::nullopt;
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
    return sink(b, node);
  });
}

}  // namespace anyshape
