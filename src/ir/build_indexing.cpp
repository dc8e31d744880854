#include <algorithm>

#include "base/error.h"
#include "ir/axes.h"
#include "ir/builder.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

/// The name of the input whose elements `x` holds unchanged, or "".
std::string source_input(const Graph& graph, const Value* x) {
  while (x->made_by<View>() != nullptr || x->made_by<Reshape>() != nullptr ||
         x->made_by<Cast>() != nullptr) {
    x = x->operand(0);
  }
  const auto found = std::ranges::find_if(
      graph.inputs(), [&](const Graph::Input& input) { return input.value.get() == x; });
  return found != graph.inputs().end() ? found->name : "";
}

}  // namespace

Value* Builder::as_indices(Value* x) {
  if (!is_integer(x->dtype())) fail("Its indices must be integers, but are {}.", name(x->dtype()));
  return cast(x, DType::i64);
}

Value* Builder::gather(Value* x, const Shape& shape, const Shape& index,
                       const std::vector<Value*>& indices, bool wraps) {
  // The table has the indexed axes first, and then one for each axis of the result.
  const int64_t count = std::ssize(indices) - std::ranges::count(indices, nullptr);
  Shape table_shape;
  Shape table_index = at_index(index, index_range(count, count + std::ssize(shape)));
  std::vector<Value*> operands(1);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (indices[axis] == nullptr) continue;
    table_index[axis] = index_symbol(std::ssize(table_shape));
    table_shape.push_back(x->dim(axis));
    operands.push_back(indices[axis]);
  }
  for (const sym::Int& dim : shape) {
    const bool is_used = View({}, table_index).varies_along(std::ssize(table_shape));
    table_shape.push_back(is_used ? dim : 1);
  }
  Gather op(count == 1 ? source_input(graph_, operands[1]) : "", wraps);
  for (size_t i = 1; i < operands.size(); ++i)
    operands[i] = broadcast_to(as_indices(operands[i]), shape);
  operands[0] = view(x, std::move(table_shape), std::move(table_index));
  return add(std::move(op), operands);
}

Value* Builder::take(Value* x, Value* indices, int64_t axis, bool wraps) {
  const Shape shape = concatenated(concatenated(axes(x->shape(), 0, axis), indices->shape()),
                                   axes(x->shape(), axis + 1, x->rank()));
  const int64_t end = axis + indices->rank();
  std::vector<Value*> by_axis(x->rank());
  by_axis[axis] = unsqueeze(indices, axes_between(indices->rank(), std::ssize(shape) - axis));
  return gather(
      x, shape,
      concatenated(concatenated(index_range(0, axis), {0}), index_range(end, std::ssize(shape))),
      by_axis, wraps);
}

void Builder::require_within(const Value* x, const Value* indices, int64_t axis) {
  if (x->rank() != indices->rank()) {
    fail("It needs indices of the same rank as {}, but got {}.", to_string(x->type()),
         to_string(indices->type()));
  }
  for (int64_t other = 0; other < x->rank(); ++other) {
    if (other == axis) continue;
    require(indices->dim(other) <= x->dim(other),
            "has {} indices along axis {}, where the data has size {}",
            {indices->dim(other), other, x->dim(other)});
  }
}

Value* Builder::take_along(Value* x, Value* indices, int64_t axis, bool wraps) {
  require_within(x, indices, axis);
  std::vector<Value*> by_axis(x->rank());
  by_axis[axis] = indices;
  return gather(x, indices->shape(), with_dim(index_range(0, x->rank()), axis, 0), by_axis, wraps);
}

Value* Builder::index(Value* x, const std::vector<Value*>& indices, int64_t batch) {
  const int64_t count = std::ssize(indices);
  const Shape picks = indices[0]->shape();
  const int64_t rank = std::ssize(picks);
  for (int64_t axis = 0; axis < batch; ++axis) {
    require(picks[axis] == x->dim(axis), "has indices for a batch of {} and data for a batch of {}",
            {picks[axis], x->dim(axis)});
  }
  const Shape rest = axes(x->shape(), batch + count, x->rank());
  const int64_t end = rank + std::ssize(rest);
  std::vector<Value*> by_axis(x->rank());
  for (int64_t i = 0; i < count; ++i)
    by_axis[batch + i] = unsqueeze(indices[i], axes_between(rank, end));
  return gather(
      x, concatenated(picks, rest),
      concatenated(concatenated(index_range(0, batch), Shape(count, 0)), index_range(rank, end)),
      by_axis);
}

Value* Builder::scatter(Value* x, Value* updates, Shape index, const std::vector<Value*>& indices,
                        Fn fn, bool wraps) {
  Shape indexed;
  std::vector<Value*> operands{x, updates};
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis) {
    if (indices[axis] == nullptr) continue;
    // No kernel runs for an empty result, so none would see these indices.
    require(x->dim(axis) > 0 || sym::product(updates->shape()) == 0,
            "cannot index axis {}, which is empty", {axis});
    index[axis] = 0;
    indexed.emplace_back(axis);
    operands.push_back(broadcast_to(as_indices(indices[axis]), updates->shape()));
  }
  return add(Scatter(simplify(facts(), std::move(index)), std::move(indexed), fn, wraps), operands);
}

Value* Builder::put_along(Value* x, Value* indices, Value* updates, int64_t axis, Fn fn,
                          bool wraps) {
  require_within(x, indices, axis);
  std::vector<Value*> by_axis(x->rank());
  by_axis[axis] = indices;
  return scatter(x, updates, index_range(0, x->rank()), by_axis, fn, wraps);
}

Value* Builder::assign(Value* x, const std::function<Value*(Value*)>& make_view, Value* updates) {
  // Views do not compose through a cast, so the way from this one to the view can be walked back.
  Value* start = add(Cast(x->dtype()), {x});
  const Value* at = make_view(start);
  updates = broadcast_to(cast(updates, x->dtype()), dims(at));
  for (; at != start; at = at->operand(0)) {
    const auto* step = at->made_by<View>();
    ANYSHAPE_ASSERT(step != nullptr || at->made_by<Reshape>() != nullptr);
    const Shape shape = dims(at->operand(0));
    if (step == nullptr) {
      updates = reinterpret(updates, shape);
    } else if (const auto inverse = invert(simplify(facts(), step->index), dims(at), shape)) {
      updates = view(updates, shape, *inverse);
    } else {
      updates = scatter(at->operand(0), updates, step->index, {}, Scatter::kReplace);
    }
  }
  return updates;
}

}  // namespace anyshape
