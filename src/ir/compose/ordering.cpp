#include "ir/compose/ordering.h"

#include "ir/axes.h"
#include "ir/compose/control_flow.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

/// The order of the slices along the first axis, compared element by element. Stable sorts by
/// each column, from the last to the first, give it.
Value* sort_slices(Builder& b, Value* x) {
  const sym::Int columns = sym::product(axes(x->shape(), 1, x->rank()));
  Value* by_column = b.transpose(b.reshape(x, {x->dim(0), columns}), {1, 0});
  const auto sort_by_column = [](Builder& inner, const std::vector<Value*>& v) {
    Value* column = inner.apply(Fn::sub, v[0], 1);
    Value* keys = inner.take(inner.take(v[2], column, 0), v[1], 0);
    return std::vector{inner.cast(column, DType::boolean), column,
                       inner.take(v[1], arg_sort(inner, keys, 0, keys->dim(0), false), 0)};
  };
  return repeat(b, b.size(columns > 0, DType::boolean), {b.size(columns), b.iota(x->dim(0))},
                {by_column}, sort_by_column)[1];
}

}  // namespace

Value* arg_sort(Builder& b, Value* x, int64_t axis, const sym::Int& count, bool descending) {
  b.require(count >= 0 && count <= x->dim(axis), "cannot pick {} of {} elements",
            {count, x->dim(axis)});
  const int64_t last = x->rank() - 1;
  return b.move_axis(
      b.add(ArgSort(b.facts().simplify(count), descending), {b.move_axis(x, axis, last)}), last,
      axis);
}

Value* arg_extreme(Builder& b, Value* x, int64_t axis, bool greatest) {
  // NaN sorts as the greatest value, and wins either way.
  const bool negates = !greatest && is_float(x->dtype());
  return arg_sort(b, negates ? b.apply(Fn::neg, {x}) : x, axis, 1, greatest || negates);
}

std::vector<Value*> nonzero(Builder& b, Value* x) {
  const Shape shape = b.dims(x);
  const sym::Int total = sym::product(shape);
  Value* mask = b.reshape(b.cast(x, DType::boolean), {total});
  const sym::Int count = b.sizes_of(b.reduce(Fn::add, b.cast(mask, DType::i64), {0}))[0];
  b.require(count >= 0, "counted {} elements", {count});
  Value* rest = b.add(ArgNonzero(count), {mask});
  std::vector<Value*> coordinates(shape.size(), rest);
  for (int64_t axis = x->rank() - 1; axis > 0; --axis) {
    Value* size = b.size(max(shape[axis], 1));
    Value* outer = b.apply(Fn::div, {rest, size});
    coordinates[axis] = b.apply(Fn::sub, {rest, b.apply(Fn::mul, {outer, size})});
    coordinates[0] = rest = outer;
  }
  return coordinates;
}

Runs find_runs(Builder& b, Value* x) {
  const sym::Int size = x->dim(0);
  const sym::Int head = min(size, 1);
  Value* is_same =
      b.apply(Fn::equal, {b.slice(x, 0, head, size - head), b.slice(x, 0, 0, size - head)});
  is_same = b.reshape(b.reduce(Fn::min, is_same, axes_between(1, x->rank())), {size - head});
  Value* is_new =
      b.concat({b.filled({head}, 1, DType::boolean), b.apply(Fn::logical_not, {is_same})}, 0);
  Value* starts = nonzero(b, is_new)[0];
  Value* ends = b.slice(b.concat({starts, b.sizes({size})}, 0), 0, 1, starts->dim(0));
  return {starts, b.apply(Fn::sub, b.add(Scan(Fn::add), {b.cast(is_new, DType::i64)}), 1),
          b.apply(Fn::sub, {ends, starts})};
}

Unique unique(Builder& b, Value* x) {
  Value* order = x->rank() == 1 ? arg_sort(b, x, 0, x->dim(0), false) : sort_slices(b, x);
  const Runs runs = find_runs(b, b.take(x, order, 0));
  return {b.take(order, runs.starts, 0),
          b.put_along(order, order, runs.numbers, 0, Scatter::kReplace), runs.lengths};
}

}  // namespace anyshape
