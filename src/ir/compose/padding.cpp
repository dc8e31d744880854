#include "ir/compose/padding.h"

namespace anyshape {
namespace {

using sym::Int;

/// For a source position of any integer, the position within [0, size) that it stands for.
Value* fold_positions(Builder& b, Value* at, const Int& size, PadMode mode) {
  if (mode == PadMode::edge) return b.apply(Fn::min, {b.apply(Fn::max, at, 0), b.size(size - 1)});
  if (mode == PadMode::wrap) return b.apply(Fn::mod, {at, b.size(max(size, 1))});
  Value* period = b.size(max(2 * size - 2, 1));
  at = b.apply(Fn::mod, {at, period});
  return b.apply(Fn::min, {at, b.apply(Fn::sub, {period, at})});
}

}  // namespace

Value* pad(Builder& b, Value* x, int64_t axis, const Int& before, const Int& after, PadMode mode,
           Value* fill) {
  const Int size = x->dim(axis);
  const Int total = size + before + after;
  b.require(total >= 0, "cannot crop {} elements from an axis of size {}", {-before - after, size});
  if (mode != PadMode::constant)
    b.require(size > 0 || total == 0, "cannot extend axis {}, which is empty", {axis});
  // In the coordinates of the result, x lies at [begin, end).
  const Int begin = b.shorten(min(max(before, 0), total));
  const Int end = b.shorten(max(min(before + size, total), begin));
  const auto border = [&](const Int& first, const Int& count) {
    if (mode == PadMode::constant)
      return b.broadcast_to(b.cast(fill, x->dtype()), with_dim(x->shape(), axis, count));
    return b.take(
        x, fold_positions(b, b.apply(Fn::add, {b.iota(count), b.size(first - before)}), size, mode),
        axis);
  };
  return b.concat(
      {border(0, begin), b.slice(x, axis, begin - before, end - begin), border(end, total - end)},
      axis);
}

}  // namespace anyshape
