#include <algorithm>
#include <cmath>

#include "ir/index_map.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

bool is_scalar_source(const Value* x) {
  if (x->made_by<View>() != nullptr) x = x->operand(0);
  const auto* size = x->made_by<Size>();
  if (size != nullptr) return !size->value.is_constant() || !sym::fits_int64(size->value->value);
  return x->rank() == 0 && x->made_by<Constant>() != nullptr;
}

/// A tensor with no elements, or one whose elements are all one size, needs none of its operands.
Value* replace_with_scalar(Builder& b, const Node& node) {
  const Value* x = node.output();
  if (is_scalar_source(x)) return nullptr;
  const std::optional<sym::Expr> formula =
      sym::product(x->shape()).is(0) ? sym::Int(0) : b.formulas().of(x);
  // An int64 constant that overflows wraps around, which is the evaluator's to work out.
  if (!formula || has_index(*formula) ||
      (formula->is_constant() && !sym::fits_int64((*formula)->value)))
    return nullptr;
  return b.view(b.size(*formula, x->dtype()), x->shape(), {});
}

/// The builder composes views and drops empty parts, so building again is simplifying.
Value* rebuild_layout(Builder& b, const Node& node) {
  Value* old = node.output();
  if (const auto* view = node.as<View>()) {
    Value* built = b.view(node.input(0), view->shape, view->index);
    const auto* again = built->made_by<View>();
    const bool is_same =
        again != nullptr && built->operand(0) == node.input(0) && same(again->index, view->index);
    return is_same ? nullptr : built;
  }
  if (node.as<Reshape>() != nullptr) {
    Value* built = b.reinterpret(node.input(0), old->shape());
    return built->made_by<Reshape>() != nullptr && built->operand(0) == node.input(0) ? nullptr
                                                                                      : built;
  }
  if (const auto* concat = node.as<Concat>()) {
    const auto is_empty = [&](const Value* part) { return part->dim(concat->axis).is(0); };
    if (std::ranges::any_of(node.inputs(), is_empty)) return b.concat(node.inputs(), concat->axis);
  }
  return nullptr;
}

/// Positions that are computed, as in a table of position embeddings, need no lookup.
Value* gather_to_view(Builder& b, const Node& node) {
  if (node.as<Gather>() == nullptr) return nullptr;
  std::vector<sym::Expr> indices;
  for (size_t i = 1; i < node.inputs().size(); ++i) {
    const std::optional<sym::Expr> formula = b.formulas().of(node.input(i));
    if (!formula) return nullptr;
    indices.push_back(*formula);
  }
  const Value* result = node.output();
  const std::optional<Shape> index = Formulas::gather_index(node, indices, b.facts());
  return index && is_affine(*index, result->rank()) ? b.view(node.input(0), result->shape(), *index)
                                                    : nullptr;
}

Value* apply_identities(Builder& b, const Node& node) {
  const Value* y = node.output();
  if (const auto* cast = node.as<Cast>()) {
    Value* x = node.input(0);
    if (x->made_by<Cast>() != nullptr && widens_to(x->operand(0)->dtype(), x->dtype()))
      return b.cast(x->operand(0), cast->to);
    return x->dtype() == cast->to ? x : nullptr;
  }
  if (node.as<Scatter>() != nullptr && sym::product(node.input(1)->shape()).is(0))
    return node.input(0);
  if (const auto* reduce = node.as<Reduce>())
    return node.input(0)->dim(reduce->axis).is(1) ? node.input(0) : nullptr;
  if (is(y, Fn::select)) {
    if (const auto condition = uniform_value(node.input(0)))
      return node.input(*condition != 0 ? 1 : 2);
  }
  for (const auto& [fn, unit] : {std::pair(Fn::mul, 1),
                                 {Fn::div, 1},
                                 {Fn::pow, 1},
                                 {Fn::logical_and, 1},
                                 {Fn::logical_or, 0}}) {
    if (const auto parts = split_constant(y, fn); parts && parts->second == unit)
      return parts->first;
  }
  // Adding 0 changes a float's -0, so that is left alone.
  for (const Fn fn : {Fn::add, Fn::sub}) {
    if (const auto parts = split_constant(y, fn);
        parts && parts->second == 0 && is_integer(y->dtype()))
      return parts->first;
  }
  if (const auto power = split_constant(y, Fn::pow);
      power && (power->second == 2 || power->second == 3)) {
    Value* square = b.apply(Fn::mul, {power->first, power->first});
    return power->second == 2 ? square : b.apply(Fn::mul, {square, power->first});
  }
  return nullptr;
}

/// select(x < 0, x * slope, x) is a maximum for a gentle slope, and that has a vector form.
Value* leaky_to_maximum(Builder& b, const Node& node) {
  if (!is(node.output(), Fn::select) || !is_float(node.output()->dtype())) return nullptr;
  const auto test = split_constant(node.input(0), Fn::less);
  const auto scaled = split_constant(node.input(1), Fn::mul);
  Value* x = node.input(2);
  const bool is_leaky = test && test->first == x && test->second == 0 && scaled &&
                        scaled->first == x && scaled->second > 0 && scaled->second <= 1;
  return is_leaky ? b.add(Elementwise(Fn::max), {node.input(1), x}) : nullptr;
}

/// Along an axis where no operand changes, one element is enough. This keeps a padding mask at
/// [batch, 1, 1, seq] however the model expands it.
Value* compute_before_broadcast(Builder& b, const Node& node) {
  if (node.as<Elementwise>() == nullptr && node.as<Cast>() == nullptr) return nullptr;
  const Shape& shape = node.output()->shape();
  Shape small = shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const auto is_repeated = [&](const Value* x) {
      return x->made_by<View>() != nullptr && !x->made_by<View>()->varies_along(axis);
    };
    if (std::ranges::all_of(node.inputs(), is_repeated)) small[axis] = 1;
  }
  if (same(small, shape)) return nullptr;
  std::vector<Value*> operands;
  for (const Value* x : node.inputs())
    operands.push_back(b.view(x->operand(0), small, x->made_by<View>()->index));
  const auto* cast = node.as<Cast>();
  Value* result =
      cast != nullptr ? b.cast(operands[0], cast->to) : b.add(*node.as<Elementwise>(), operands);
  Shape index = index_range(0, std::ssize(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (small[axis].is(1)) index[axis] = 0;
  }
  return b.view(result, shape, index);
}

/// The same for the ranges of a mask, which all heads share.
Value* find_ranges_before_broadcast(Builder& b, const Node& node) {
  if (node.as<VisibleRange>() == nullptr) return nullptr;
  Value* mask = without_repeats(b, node.input(0), node.input(0)->rank() - 1);
  return mask != node.input(0) ? b.broadcast_to(b.add_like(node, {mask}), node.output()->shape())
                               : nullptr;
}

}  // namespace

bool Simplify::run(Graph& graph) const {
  graph.simplify_sizes();
  return rewrite(graph, [](Builder& b, const Node& node) -> Value* {
    for (const auto rule :
         {replace_with_scalar, rebuild_layout, gather_to_view, apply_identities, leaky_to_maximum,
          compute_before_broadcast, find_ranges_before_broadcast}) {
      if (Value* replacement = rule(b, node)) return replacement;
    }
    return nullptr;
  });
}

}  // namespace anyshape
