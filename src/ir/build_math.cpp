#include <algorithm>

#include <cmath>
#include "base/error.h"
#include "ir/builder.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

/// The type that sums of this type are kept in.
DType accumulator(DType dtype) { return widens_to(dtype, DType::f32) ? DType::f32 : dtype; }

}  // namespace

Value* Builder::apply(Fn fn, std::vector<Value*> operands) {
  Shape shape;
  for (const Value* operand : operands) shape = broadcast_shapes(shape, operand->shape());
  for (Value*& operand : operands) operand = stretch(operand, shape);
  return add(Elementwise(fn), operands);
}

Value* Builder::cast(Value* x, DType to) { return x->dtype() == to ? x : add(Cast(to), {x}); }

Value* Builder::widen(Value* x) { return cast(x, accumulator(x->dtype())); }

Value* Builder::reduce(Fn fn, Value* x, std::vector<int64_t> axes) {
  const DType dtype = x->dtype();
  x = cast(x, accumulator(dtype));
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) {
    if (!x->dim(axis).is(1)) x = add(Reduce(fn, axis), {x});
  }
  return cast(x, dtype);
}

Value* Builder::mean(Value* x, const std::vector<int64_t>& axes) {
  sym::Int count = 1;
  for (const int64_t axis : axes) count = count * x->dim(axis);
  Value* total = reduce(Fn::add, cast(x, accumulator(x->dtype())), axes);
  return cast(apply(Fn::div, {total, size(count, total->dtype())}), x->dtype());
}

Value* Builder::variance(Value* x, const std::vector<int64_t>& axes, double correction) {
  Value* wide = widen(x);
  sym::Int count = 1;
  for (const int64_t axis : axes) count = count * x->dim(axis);
  Value* deviation = apply(Fn::sub, {wide, mean(wide, axes)});
  Value* freedom = apply(Fn::max, apply(Fn::sub, size(count, wide->dtype()), correction), 0);
  return cast(
      apply(Fn::div, {reduce(Fn::add, apply(Fn::mul, {deviation, deviation}), axes), freedom}),
      x->dtype());
}

Value* Builder::log_softmax(Value* x, const std::vector<int64_t>& axes) {
  Value* wide = widen(x);
  Value* shifted = apply(Fn::sub, {wide, reduce(Fn::max, wide, axes)});
  return cast(
      apply(Fn::sub, {shifted, apply(Fn::log, {reduce(Fn::add, apply(Fn::exp, {shifted}), axes)})}),
      x->dtype());
}

Value* Builder::log_sum_exp(Value* x, const std::vector<int64_t>& axes) {
  Value* wide = widen(x);
  Value* top = reduce(Fn::max, wide, axes);
  // Subtracting an infinite maximum would give NaN.
  top = apply(Fn::select,
              {apply(Fn::less, apply(Fn::abs, {top}), HUGE_VAL), top, scalar(0, wide->dtype())});
  Value* total = reduce(Fn::add, apply(Fn::exp, {apply(Fn::sub, {wide, top})}), axes);
  return cast(apply(Fn::add, {apply(Fn::log, {total}), top}), x->dtype());
}

Value* Builder::normalize_groups(Value* x, const sym::Int& groups, double epsilon) {
  require(groups > 0 && mod(x->dim(1), groups) == 0, "cannot share {} channels among {} groups",
          {x->dim(1), groups});
  Value* rows =
      reshape(x, {x->dim(0), groups,
                  floor_div(x->dim(1), groups) * sym::product(axes(x->shape(), 2, x->rank()))});
  return reshape(add(Normalize(epsilon, true), {rows}), x->shape());
}

Value* Builder::triangle(Value* x, Value* diagonal, bool upper) {
  if (x->rank() < 2) fail("It needs a matrix.");
  Value* offset = apply(Fn::sub, {iota(x->dim(-1)), unsqueeze(iota(x->dim(-2)), {1})});
  Value* kept =
      upper ? apply(Fn::less_equal, {diagonal, offset}) : apply(Fn::less_equal, {offset, diagonal});
  return apply(Fn::select, {kept, x, scalar(0, x->dtype())});
}

Value* Builder::matmul(Value* a, Value* b) {
  if (a->rank() == 0 || b->rank() == 0 || a->dtype() != b->dtype()) {
    fail("It cannot multiply {} by {}.", to_string(a->type()), to_string(b->type()));
  }
  if (b->rank() == 1)
    return squeeze(matmul(a, unsqueeze(b, {1})), {std::max<int64_t>(a->rank() - 1, 0)});
  if (a->rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {b->rank() - 2});

  const sym::Int depth = b->dim(-2);
  require(a->dim(-1) == depth, "cannot multiply rows of length {} by columns of length {}",
          {a->dim(-1), depth});
  const Shape batch =
      broadcast_shapes(axes(a->shape(), 0, a->rank() - 2), axes(b->shape(), 0, b->rank() - 2));
  const DType dtype = a->dtype();
  a = view(a, with_dim(a->shape(), a->rank() - 1, depth), index_range(0, a->rank()));
  a = stretch(cast(a, accumulator(dtype)), concatenated(batch, {a->dim(-2), depth}));
  b = stretch(cast(b, accumulator(dtype)), concatenated(batch, {depth, b->dim(-1)}));
  return cast(add(MatMul(), {a, b}), dtype);
}

Value* Builder::axes_as_row(Value* x, int64_t begin, int64_t end) {
  const Shape shape = dims(x);
  const Shape merged =
      concatenated(concatenated(axes(shape, 0, begin), {sym::product(axes(shape, begin, end))}),
                   axes(shape, end, x->rank()));
  return move_axis(reshape(x, merged), begin, std::ssize(merged) - 1);
}

Value* Builder::restore_axes(Value* rows, const Shape& shape, int64_t begin) {
  return reshape(move_axis(rows, rows->rank() - 1, begin), shape);
}

}  // namespace anyshape
