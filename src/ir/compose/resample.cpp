#include "ir/compose/resample.h"

#include <array>

#include "base/error.h"
#include "ir/axes.h"
#include "ir/compose/term.h"

namespace anyshape {
namespace {

using sym::Int;

Value* clamp_position(Builder& b, Value* at, const Int& size) {
  return b.apply(Fn::min, {b.apply(Fn::max, at, 0), b.size(size - 1, at->dtype())});
}

/// Brings a position that lies outside the axis back into it, unless such positions read zeros.
Value* bring_inside(Builder& b, Value* at, const Int& size, GridSampling how) {
  if (how.outside == GridSampling::Outside::zeros) return at;
  if (how.outside == GridSampling::Outside::reflection) {
    const double edge = how.align_corners ? 0 : -0.5;
    Value* period = b.size(max(2 * (how.align_corners ? size - 1 : size), 1), at->dtype());
    at = b.apply(Fn::mod, {b.apply(Fn::sub, at, edge), period});
    at = b.apply(Fn::add, b.apply(Fn::min, {at, b.apply(Fn::sub, {period, at})}), edge);
  }
  return clamp_position(b, at, size);
}

std::vector<Tap> grid_taps(Builder& b, Value* coordinate, const Int& size, GridSampling how) {
  const DType dtype = coordinate->dtype();
  Value* at = b.apply(Fn::mul, {b.apply(Fn::add, coordinate, 1),
                                b.size(how.align_corners ? size - 1 : size, dtype)});
  at = b.apply(Fn::div, how.align_corners ? at : b.apply(Fn::sub, at, 1), 2);
  if (how.filter == GridSampling::Filter::cubic) {
    std::vector<Tap> taps = cubic_taps(b, at, -0.75);
    for (Tap& tap : taps) tap.position = bring_inside(b, tap.position, size, how);
    return taps;
  }
  at = bring_inside(b, at, size, how);
  if (how.filter == GridSampling::Filter::linear) return linear_taps(b, at);
  return {{b.apply(Fn::round, {at}), b.filled(at->shape(), 1, dtype)}};
}

/// The sum over every combination of the taps of the axes after those in `chosen`.
Value* sum_taps(Builder& b, Value* x, const std::vector<std::vector<Tap>>& taps,
                std::vector<Value*>& chosen) {
  const size_t axis = chosen.size();
  if (axis == taps.size()) return b.index(x, chosen, 1);
  const Int size = x->dim(1 + static_cast<int64_t>(axis));
  Value* total = nullptr;
  for (const Tap& tap : taps[axis]) {
    chosen.push_back(clamped_index(b, tap.position, size));
    const auto per_channel = [&](Value* y) { return b.unsqueeze(y, {y->rank()}); };
    Value* is_inside = b.apply(Fn::equal, {tap.position, clamp_position(b, tap.position, size)});
    Value* term = b.apply(Fn::select, {per_channel(is_inside), sum_taps(b, x, taps, chosen),
                                       b.scalar(0, x->dtype())});
    term = b.apply(Fn::mul, {term, per_channel(tap.weight)});
    total = total == nullptr ? term : b.apply(Fn::add, {total, term});
    chosen.pop_back();
  }
  return total;
}

/// The cubic kernel at a distance up to 1 if `is_near`, and else between 1 and 2.
Term cubic_weight(const Term& distance, double a, bool is_near) {
  Term weight = distance.number(is_near ? a + 2 : a);
  for (const double coefficient :
       is_near ? std::array{-a - 3, 0.0, 1.0} : std::array{-5 * a, 8 * a, -4 * a}) {
    weight = weight * distance + coefficient;
  }
  return weight;
}

}  // namespace

std::vector<Tap> linear_taps(Builder& b, Value* at) {
  Value* left = b.apply(Fn::floor, {at});
  Value* t = b.apply(Fn::sub, {at, left});
  return {{left, b.apply(Fn::sub, {b.scalar(1, at->dtype()), t})}, {b.apply(Fn::add, left, 1), t}};
}

std::vector<Tap> cubic_taps(Builder& b, Value* at, double a) {
  Value* left = b.apply(Fn::floor, {at});
  std::vector<Tap> taps;
  for (int offset = -1; offset <= 2; ++offset) {
    Value* position = b.apply(Fn::add, left, offset);
    Value* distance = b.apply(Fn::abs, {b.apply(Fn::sub, {at, position})});
    taps.push_back({position, cubic_weight({b, distance}, a, offset == 0 || offset == 1).value()});
  }
  return taps;
}

Tap stretched_taps(Builder& b, Value* at, Value* scale, std::optional<double> cubic_a) {
  const Term reach = ((cubic_a ? 2 : 1) / Term(b, scale))(Fn::ceil);
  const Int count = b.shorten(2 * max(b.sizes_of(reach.to(DType::i64).value())[0], 1));
  const Term offsets = Term(b, b.unsqueeze(b.iota(count), {1})).to(at->dtype()) + 1 - reach;
  const Term positions = Term(b, at)(Fn::floor) + offsets;
  const Term distance = ((positions - Term(b, at)) * Term(b, scale))(Fn::abs);
  if (!cubic_a) return {positions.value(), (1 - distance)(Fn::max, 0).value()};
  const Term far = where(distance < 2, cubic_weight(distance, *cubic_a, false), 0);
  return {positions.value(),
          where(distance <= 1, cubic_weight(distance, *cubic_a, true), far).value()};
}

Value* clamped_index(Builder& b, Value* position, const Int& size) {
  return clamp_position(b, b.cast(position, DType::i64), size);
}

Value* resample(Builder& b, Value* x, int64_t axis, const std::vector<Tap>& taps) {
  Value* total = nullptr;
  for (const Tap& tap : taps) {
    Value* weight = b.unsqueeze(b.cast(tap.weight, x->dtype()), axes_between(1, x->rank() - axis));
    Value* term =
        b.apply(Fn::mul, {b.take(x, clamped_index(b, tap.position, x->dim(axis)), axis), weight});
    total = total == nullptr ? term : b.apply(Fn::add, {total, term});
  }
  return total;
}

Value* resample_stacked(Builder& b, Value* x, int64_t axis, const Tap& taps) {
  const Term weights(
      b, b.unsqueeze(b.cast(taps.weight, x->dtype()), axes_between(2, x->rank() + 1 - axis)));
  const Term picked(b, b.take(x, clamped_index(b, taps.position, x->dim(axis)), axis));
  return b.squeeze(b.reduce(Fn::add, (picked * weights).value(), {axis}), {axis});
}

Value* sample(Builder& b, Value* x, const std::vector<std::vector<Tap>>& taps) {
  std::vector<Value*> chosen;
  return sum_taps(b, x, taps, chosen);
}

Value* grid_sample(Builder& b, Value* x, Value* grid, GridSampling how) {
  const int64_t spatial = x->rank() - 2;
  const int64_t last = x->rank() - 1;
  if (spatial < 1 || grid->rank() != x->rank())
    fail("It cannot sample {} at {}.", to_string(x->type()), to_string(grid->type()));
  b.require(grid->dim(last) == spatial, "needs {} coordinates for each position, but has {}",
            {spatial, grid->dim(last)});
  std::vector<std::vector<Tap>> taps;
  for (int64_t i = 0; i < spatial; ++i) {
    b.require(x->dim(2 + i) > 0, "cannot sample an empty axis");
    taps.push_back(grid_taps(
        b, b.cast(b.squeeze(b.slice(grid, last, spatial - 1 - i, 1), {last}), b.widen(x)->dtype()),
        x->dim(2 + i), how));
  }
  return b.cast(b.move_axis(sample(b, b.move_axis(b.widen(x), 1, last), taps), last, 1),
                x->dtype());
}

}  // namespace anyshape
