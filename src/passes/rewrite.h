// What passes are written with.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"
#include "ir/ops.h"

namespace anyshape {

/// Returns a value to stand for the node's result, or null to keep the node.
using Rule = std::function<Value*(Builder&, const Node&)>;

/// Applies the rule to each node with one result, other than control flow, in order, and then drops
/// what is dead. A rule sees operands that are already rewritten.
bool rewrite(Graph& graph, const Rule& rule);

/// Whether an elementwise node applies `fn` to make `x`.
bool is(const Value* x, Fn fn);

/// The value of every element, if `x` is a constant scalar or a view of one.
std::optional<double> uniform_value(const Value* x);

/// For x = fn(y, c) with a uniform constant c, or fn(c, y) where the order does not matter: y and
/// c.
std::optional<std::pair<Value*, double>> split_constant(const Value* x, Fn fn);

/// For x = y * c or y / (1 / c): y and c.
std::optional<std::pair<Value*, double>> split_scale(const Value* x);

/// If `x` repeats one value along each row: the tensor of those values, whose last axis is 1.
Value* per_row_source(const Value* x);

/// False only if `x` is known to be the same all along the axis.
bool varies_along(const Value* x, int64_t axis);

/// `x` with a size of 1 along each of the first `count` axes that it does not vary along.
Value* without_repeats(Builder& b, Value* x, int64_t count);

}  // namespace anyshape
