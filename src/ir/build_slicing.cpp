// Layout operations whose sizes have to be worked out and checked.
#include "ir/builder.h"
#include "ir/index_map.h"

namespace anyshape {

using sym::Int;

Value* Builder::reshape_inferring(Value* x, Shape shape) {
  // An entry that comes from sizes or data may turn out to be -1 on any call.
  std::vector<sym::Bool> is_inferred;
  Int inferred_count = 0;
  Int known_count = 1;
  for (const Int& dim : shape) {
    require(dim >= -1, "cannot make an axis of size {}", {dim});
    const bool is_plain = !dim.is_constant() && assume(dim >= 0);
    is_inferred.push_back(is_plain ? sym::Bool(false) : facts().simplify(dim == -1));
    inferred_count = inferred_count + select(is_inferred.back(), 1, 0);
    known_count = known_count * select(is_inferred.back(), 1, dim);
  }
  require(inferred_count <= 1, "has more than one -1 in its shape");

  const Int rest =
      facts().simplify(floor_div(sym::product(dims(x)), facts().simplify(known_count)));
  require(inferred_count == 0 || known_count != 0, "cannot infer a size next to a size of 0");
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = shorten(select(is_inferred[axis], rest, shape[axis]));
  return reshape(x, std::move(shape));
}

std::pair<Int, Int> Builder::slice_bounds(const Int& size, const Int& start, const Int& end,
                                          const Int& step) {
  require(step != 0, "has a step of 0");
  // A backward slice starts at the last element at most, and may end before the first.
  const Int backward = select(step < 0, 1, 0);
  const auto clamp = [&](const Int& at, const Int& lowest) {
    return shorten(min(max(select(at < 0, at + size, at), lowest), size - backward));
  };
  const Int first = clamp(start, 0);
  return {first, shorten(max(ceil_div(clamp(end, -backward) - first, step), 0))};
}

Value* Builder::slice_clamped(Value* x, int64_t axis, const Int& start, const Int& end,
                              const Int& step) {
  const Int size = x->dim(axis);
  const auto [first, count] = slice_bounds(size, start, end, step);
  // A longer step reaches no second element either, and could overflow a stride.
  const bool is_modest = facts().proves(step >= -INT32_MAX && step <= INT32_MAX);
  return slice(x, axis, first, count, is_modest ? step : min(max(step, -size), size));
}

Value* Builder::tile(Value* x, const Shape& counts) {
  Shape spread;
  Shape index;
  Shape merged;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    require(counts[axis] >= 0, "cannot repeat an axis {} times", {counts[axis]});
    spread.insert(spread.end(), {counts[axis], x->dim(axis)});
    index.push_back(index_symbol(2 * axis + 1));
    merged.push_back(counts[axis] * x->dim(axis));
  }
  return reshape(view(x, spread, index), merged);
}

Value* Builder::repeat_each(Value* x, int64_t axis, const Int& times) {
  require(times >= 0, "cannot repeat an element {} times", {times});
  Value* spread = unsqueeze(x, {axis + 1});
  return reshape(broadcast_to(spread, with_dim(spread->shape(), axis + 1, times)),
                 with_dim(x->shape(), axis, x->dim(axis) * times));
}

Value* Builder::repeat_heads(Value* x, int64_t axis, const Int& heads) {
  require(x->dim(axis) > 0 && mod(heads, x->dim(axis)) == 0,
          "cannot share {} key heads among {} query heads", {x->dim(axis), heads});
  return reshape(repeat_each(x, axis, floor_div(heads, x->dim(axis))),
                 with_dim(x->shape(), axis, heads));
}

std::vector<Value*> Builder::split(Value* x, int64_t axis, const Shape& lengths) {
  const Int total = dot(lengths, Shape(lengths.size(), 1));
  require(total == x->dim(axis), "cannot split a size of {} into parts that add up to {}",
          {x->dim(axis), total});
  std::vector<Value*> parts;
  Int start = 0;
  for (const Int& length : lengths) {
    require(length >= 0, "cannot split a size of {} into {} parts", {total, std::ssize(lengths)});
    parts.push_back(slice(x, axis, start, length));
    start = start + length;
  }
  return parts;
}

}  // namespace anyshape
