#include "ir/compose/determinant.h"

#include "base/error.h"
#include "ir/compose/control_flow.h"
#include "ir/compose/ordering.h"
#include "ir/compose/term.h"

namespace anyshape {
namespace {

/// Clears column k below its largest element. The state is (k, matrices [batch, n, n], products of
/// the pivots so far [batch, 1, 1]). Rows and columns before k are never read again.
std::vector<Value*> eliminate(Builder& b, const std::vector<Value*>& state) {
  const Term k(b, state[0]);
  Value* matrices = state[1];
  const sym::Int batch = matrices->dim(0);
  const sym::Int size = matrices->dim(1);
  const auto at_k = [&](Value* x, int64_t axis) {
    return Term(b, b.take(x, b.unsqueeze(k.value(), {0}), axis));
  };
  const Term row(b, b.positions({batch, size, 1}, 1));
  const Term column = at_k(matrices, 2);
  const Term best(b, arg_extreme(b, where(row >= k, column(Fn::abs), -1).value(), 1, true));
  const Term pivot(b, b.take_along(column.value(), best.value(), 1));
  const Term pivot_row(b,
                       b.take_along(matrices, b.broadcast_to(best.value(), {batch, 1, size}), 1));

  // Row k moves to where the pivot's row was.
  const auto swapped = [&](Value* x) {
    return where(row(Fn::equal, best), at_k(x, 1), Term(b, x));
  };
  const Term factors = where(pivot(Fn::equal, 0), 0, swapped(column.value()) / pivot);
  return {(k + 1 < Term(b, b.size(size))).value(), (k + 1).value(),
          (swapped(matrices) - factors * pivot_row).value(),
          (Term(b, state[2]) * where(best(Fn::equal, k), pivot, -pivot)).value()};
}

}  // namespace

Value* determinant(Builder& b, Value* x) {
  if (x->rank() < 2 || !is_float(x->dtype())) fail("It needs matrices of floats.");
  b.require(x->dim(-2) == x->dim(-1), "needs square matrices, but got {} by {}",
            {x->dim(-2), x->dim(-1)});
  const Shape shape = axes(x->shape(), 0, x->rank() - 2);
  const sym::Int batch = sym::product(shape);
  const sym::Int size = b.dims(x).back();
  if (size.is(0)) return b.filled(shape, 1, x->dtype());
  const std::vector<Value*> last =
      repeat(b, b.apply(Fn::less, {b.scalar(0, DType::i64), b.size(size)}),
             {b.scalar(0, DType::i64), b.reinterpret(b.cast(x, DType::f64), {batch, size, size}),
              b.filled({batch, 1, 1}, 1, DType::f64)},
             {}, eliminate);
  return b.cast(b.reshape(last[2], shape), x->dtype());
}

}  // namespace anyshape
