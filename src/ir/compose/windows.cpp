#include "ir/compose/windows.h"

#include <cmath>

#include "base/error.h"

#include <algorithm>
#include "ir/axes.h"
#include "ir/compose/padding.h"
#include "ir/index_map.h"

namespace anyshape {
namespace {

using sym::Int;

Value* channels_last(Builder& b, Value* x) { return b.move_axis(x, 1, x->rank() - 1); }
Value* channels_first(Builder& b, Value* x) { return b.move_axis(x, x->rank() - 1, 1); }

Shape window_sizes(const Windows& windows) {
  Shape sizes;
  for (const Window& window : windows) sizes.push_back(window.size);
  return sizes;
}

/// From [leading..., positions..., sizes...] to [leading..., spatial...].
Shape window_index(const Windows& windows, int64_t leading) {
  const int64_t rank = std::ssize(windows);
  Shape index = index_range(0, leading);
  for (int64_t i = 0; i < rank; ++i) {
    index.push_back(index_symbol(leading + i) * windows[i].stride +
                    index_symbol(leading + rank + i) * windows[i].dilation);
  }
  return index;
}

/// From [batch, positions..., sizes..., channels] to [batch, spatial..., channels].
Shape window_index(const Windows& windows) {
  return concatenated(window_index(windows, 1), {index_symbol(1 + 2 * std::ssize(windows))});
}

void check_window(Builder& b, const Window& window) {
  b.require(window.size > 0 && window.stride > 0 && window.dilation > 0,
            "needs a positive window size, stride and dilation, but has {}, {} and {}",
            {window.size, window.stride, window.dilation});
}

/// A sum of shifted views fuses with what follows it, and works on whole tiles.
bool unrolls(const Shape& sizes) {
  constexpr int64_t kMaxUnrolled = 64;
  return fixed_dims(sizes) && sym::product(sizes)->value <= kMaxUnrolled;
}

/// Folds the windows, or the product of two such tensors, along their `spatial` axes of taps. Those
/// follow the `leading` axes and the positions.
Value* fold_windows(Builder& b, Fn fn, std::vector<Value*> factors, int64_t spatial,
                    int64_t leading = 1) {
  const auto term = [&](std::vector<Value*> parts) {
    return parts.size() == 1 ? parts[0] : b.apply(Fn::mul, std::move(parts));
  };
  const Shape shape = factors[0]->shape();
  const int64_t first = leading + spatial;
  const Axes taps = axes_between(first, first + spatial);
  const Shape sizes = axes(shape, first, first + spatial);
  if (!unrolls(sizes)) return b.squeeze(b.reduce(fn, term(factors), taps), taps);

  for (Value*& factor : factors) factor = b.broadcast_to(factor, shape);
  const Shape folded =
      concatenated(axes(shape, 0, first), axes(shape, first + spatial, std::ssize(shape)));
  Value* total = nullptr;
  const std::vector<Shape> each_tap = Formulas::positions(sizes).value();
  for (const Shape& tap : each_tap) {
    const Shape index = concatenated(concatenated(index_range(0, first), tap),
                                     index_range(first, std::ssize(folded)));
    std::vector<Value*> parts;
    for (Value* factor : factors) parts.push_back(b.view(factor, folded, index));
    total = total == nullptr ? term(parts) : b.apply(fn, {total, term(parts)});
  }
  return total;
}

Value* merge_last(Builder& b, Value* x, int64_t count) {
  const int64_t first = x->rank() - count;
  return b.reshape(x, concatenated(axes(x->shape(), 0, first),
                                   {sym::product(axes(x->shape(), first, x->rank()))}));
}

/// [..., groups * n] as [groups, ..., n].
Value* split_groups(Builder& b, Value* x, const Int& groups) {
  const int64_t last = x->rank() - 1;
  return b.move_axis(b.reshape(x, concatenated(axes(x->shape(), 0, last),
                                               {groups, floor_div(x->dim(last), groups)})),
                     last, 0);
}

Value* merge_groups(Builder& b, Value* x) {
  return merge_last(b, b.move_axis(x, 0, x->rank() - 2), 2);
}

/// [groups, leading..., k] times [groups, k, n].
Value* multiply_groups(Builder& b, Value* left, Value* right) {
  return b.matmul(left, b.unsqueeze(right, axes_between(1, left->rank() - 2)));
}

/// With very few outputs, a matmul would leave most lanes idle. So each position is multiplied by
/// the weights of all taps at once, and windows of that are added up.
bool has_few_outputs(const Value* weights, const Windows& windows) {
  constexpr int64_t kFew = 4;
  constexpr int64_t kManyChannels = 16;
  const auto dims = fixed_dims(weights->shape());
  return dims && dims->back() <= kFew && dims->end()[-2] >= kManyChannels &&
         !sym::product(window_sizes(windows)).is(1) &&
         std::ranges::all_of(windows, [](const Window& window) { return window.stride.is(1); });
}

/// `weights` are [sizes..., channels, outputs], and `x` is padded.
Value* convolve_by_taps(Builder& b, Value* x, Value* weights, const Windows& windows,
                        const Shape& positions) {
  const int64_t rank = std::ssize(windows);
  const Shape taps = concatenated(window_sizes(windows), {weights->dim(-1)});
  Value* products = b.matmul(x, merge_last(b, b.move_axis(weights, rank, 0), rank + 1));
  Shape index = window_index(windows);
  index.back() = dot(index_range(rank + 1, 2 * rank + 2), dense_strides(taps));
  return fold_windows(b, Fn::add, {b.view(products, concatenated(positions, taps), index)}, rank);
}

/// Pads the spatial axes, which follow the `leading` ones. `positions` becomes [leading...,
/// positions...].
Value* pad_spatial(Builder& b, Value* x, int64_t leading, const Windows& windows, double fill,
                   Shape& positions) {
  positions = axes(x->shape(), 0, leading + std::ssize(windows));
  for (int64_t axis = std::ssize(positions) - 1; axis >= leading; --axis) {
    const Window& window = windows[axis - leading];
    positions[axis] = count_windows(b, window, x->dim(axis));
    const Int after = window.keeps_partial ? window.after + window.stride - 1 : window.after;
    x = pad(b, x, axis, window.before, after, PadMode::constant, b.scalar(fill, x->dtype()));
  }
  return x;
}

/// `x` with its channels last and its padding.
Value* pad_for_windows(Builder& b, Value* x, const Windows& windows, double fill,
                       Shape& positions) {
  const int64_t rank = std::ssize(windows);
  if (x->rank() != rank + 2)
    fail("It needs an input with {} axes, but got {}.", rank + 2, to_string(x->type()));
  return pad_spatial(b, channels_last(b, x), 1, windows, fill, positions);
}

/// What a layer computes has its channels last in memory, but an input has them first. For work on
/// each channel alone, moving them there and back would cost more than the work.
bool stays_in_planes(const Value* x, const Windows& windows) {
  return x->node() == nullptr && x->rank() == std::ssize(windows) + 2 && !windows.empty() &&
         unrolls(window_sizes(windows)) &&
         (windows.back().stride.is(1) || windows.back().stride.is(2));
}

/// [batch, channels, positions..., sizes...]
Value* extract_from_planes(Builder& b, Value* x, const Windows& windows, double fill) {
  Shape positions;
  Value* padded = pad_spatial(b, x, 2, windows, fill, positions);
  return b.view(padded, concatenated(positions, window_sizes(windows)), window_index(windows, 2));
}

Value* pool(Builder& b, Fn fn, Value* x, const Windows& windows, double fill) {
  const int64_t rank = std::ssize(windows);
  if (!stays_in_planes(x, windows))
    return channels_first(b, fold_windows(b, fn, {extract_windows(b, x, windows, fill)}, rank));
  const auto fold = [&](Value* y, const Windows& part) {
    return fold_windows(b, fn, {extract_from_planes(b, y, part, fill)}, rank, 2);
  };
  if (rank == 1 || (windows.back().before + windows.back().after).is(0)) return fold(x, windows);
  // Folding whole rows first leaves fewer to pad, and fewer taps to read along each.
  Windows across(rank, {1, 1, 1, 0, 0});
  Windows down = windows;
  std::swap(across.back(), down.back());
  return fold(fold(x, down), across);
}

Value* view_windows(Builder& b, Value* padded, const Windows& windows, const Shape& positions) {
  return b.view(padded,
                concatenated(concatenated(positions, window_sizes(windows)), {padded->dim(-1)}),
                window_index(windows));
}

/// The least value of the type, which no maximum picks over a real element.
double lowest(DType dtype) {
  if (is_float(dtype)) return -HUGE_VAL;
  return info(dtype).kind == DTypeKind::signed_integer ? -std::ldexp(1, info(dtype).digits) : 0;
}

}  // namespace

Int count_windows(Builder& b, const Window& window, const Int& size) {
  check_window(b, window);
  const Int room = size + window.before + window.after - window.extent();
  Int count = floor_div(room, window.stride) + 1;
  // A partial window must still start before the padding at the end.
  if (window.keeps_partial)
    count = min(ceil_div(room, window.stride) + 1,
                max(ceil_div(size + window.before, window.stride), ceil_div(room, window.stride)));
  b.require(count >= 1, "has a window of {}, which does not fit a padded size of {}",
            {window.extent(), room + window.extent()});
  return b.shorten(count);
}

Value* extract_windows(Builder& b, Value* x, const Windows& windows, double fill) {
  Shape positions;
  Value* padded = pad_for_windows(b, x, windows, fill, positions);
  return view_windows(b, padded, windows, positions);
}

Value* overlap_add(Builder& b, Value* patches, const Windows& windows, const Shape& spatial) {
  Shape shape{patches->dim(0)};
  for (int64_t i = 0; i < std::ssize(windows); ++i)
    shape.push_back((patches->dim(1 + i) - 1) * windows[i].stride + windows[i].extent());
  shape.push_back(patches->dim(-1));
  Value* sum =
      b.scatter(b.filled(shape, 0, patches->dtype()), patches, window_index(windows), {}, Fn::add);
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    sum = pad(b, sum, 1 + i, -windows[i].before, spatial[i] + windows[i].before - shape[1 + i],
              PadMode::constant, b.scalar(0, sum->dtype()));
  }
  return channels_first(b, sum);
}

Value* convolve(Builder& b, Value* x, Value* weights, const Windows& windows, const Int& groups) {
  const int64_t rank = std::ssize(windows);
  const DType dtype = x->dtype();
  Shape positions;
  Value* padded = pad_for_windows(b, b.widen(x), windows, 0, positions);
  Value* patches = view_windows(b, padded, windows, positions);
  b.require(groups > 0 && mod(weights->dim(0), groups) == 0,
            "cannot share {} outputs among {} groups", {weights->dim(0), groups});
  b.require(x->dim(1) == weights->dim(1) * groups,
            "has weights for {} channels, but an input with {}",
            {weights->dim(1) * groups, x->dim(1)});
  const bool is_depthwise =
      weights->dim(1).is(1) && !groups.is(1) && b.facts().proves_equal(weights->dim(0), groups);
  if (is_depthwise && stays_in_planes(x, windows) && windows.back().stride.is(1)) {
    Value* taps = b.unsqueeze(b.widen(weights), axes_between(2, rank + 1));
    return b.cast(
        fold_windows(b, Fn::add, {extract_from_planes(b, b.widen(x), windows, 0), taps}, rank, 2),
        dtype);
  }
  // [sizes..., channels / groups, outputs]
  weights = b.transpose(b.widen(weights), [&] {
    Axes order = axes_between(2, rank + 2);
    order.insert(order.end(), {1, 0});
    return order;
  }());

  const Int depth = sym::product(axes(weights->shape(), 0, rank + 1));
  Value* y = nullptr;
  if (is_depthwise) {
    // Adding 0 copies the weights into this order, in which a tap's channels are contiguous.
    y = fold_windows(b, Fn::add, {patches, b.apply(Fn::add, b.squeeze(weights, {rank}), 0)}, rank);
  } else if (groups.is(1) && has_few_outputs(weights, windows)) {
    y = convolve_by_taps(b, padded, weights, windows, positions);
  } else if (groups.is(1)) {
    y = b.matmul(merge_last(b, patches, rank + 1), b.reshape(weights, {depth, weights->dim(-1)}));
  } else {
    Value* right = b.reshape(split_groups(b, weights, groups),
                             {groups, depth, floor_div(weights->dim(-1), groups)});
    y = merge_groups(
        b, multiply_groups(b, merge_last(b, split_groups(b, patches, groups), rank + 1), right));
  }
  return b.cast(channels_first(b, y), dtype);
}

Value* convolve_transposed(Builder& b, Value* x, Value* weights, const Windows& windows,
                           const Int& groups) {
  const int64_t rank = std::ssize(windows);
  if (x->rank() != rank + 2)
    fail("It needs an input with {} axes, but got {}.", rank + 2, to_string(x->type()));
  b.require(x->dim(1) == weights->dim(0), "has weights for {} channels, but an input with {}",
            {weights->dim(0), x->dim(1)});
  b.require(groups > 0 && mod(x->dim(1), groups) == 0, "cannot share {} channels among {} groups",
            {x->dim(1), groups});
  Shape spatial;
  for (int64_t i = 0; i < rank; ++i) {
    check_window(b, windows[i]);
    spatial.push_back((x->dim(2 + i) - 1) * windows[i].stride + windows[i].extent() -
                      windows[i].before - windows[i].after);
    b.require(x->dim(2 + i) > 0 && spatial[i] > 0, "would give a size of {} for an input of {}",
              {spatial[i], x->dim(2 + i)});
  }
  const Shape tail = concatenated(window_sizes(windows), {weights->dim(1)});
  Value* left = split_groups(b, channels_last(b, b.widen(x)), groups);
  Value* right =
      b.reshape(channels_last(b, b.widen(weights)), {groups, left->dim(-1), sym::product(tail)});
  Value* patches = groups.is(1)
                       ? b.unsqueeze(b.matmul(b.squeeze(left, {0}), b.squeeze(right, {0})), {0})
                       : multiply_groups(b, left, right);
  patches =
      merge_groups(b, b.reshape(patches, concatenated(axes(patches->shape(), 0, rank + 2), tail)));
  return b.cast(overlap_add(b, patches, windows, spatial), x->dtype());
}

Value* max_pool(Builder& b, Value* x, const Windows& windows) {
  return pool(b, Fn::max, x, windows, lowest(x->dtype()));
}

Value* max_pool_positions(Builder& b, Value* x, const Windows& windows) {
  constexpr double kNowhere = 0x1p62;
  const int64_t rank = std::ssize(windows);
  const Axes taps = axes_between(1 + rank, 1 + 2 * rank);
  const Shape spatial = axes(x->shape(), 2, x->rank());
  Value* patches = extract_windows(b, x, windows, lowest(x->dtype()));
  Value* places =
      extract_windows(b, b.reshape(b.iota(sym::product(spatial)), concatenated({1, 1}, spatial)),
                      windows, kNowhere);
  Value* is_best = b.apply(Fn::equal, {patches, b.reduce(Fn::max, patches, taps)});
  if (is_float(x->dtype()))
    is_best = b.apply(Fn::logical_or, {is_best, b.apply(Fn::is_nan, {patches})});
  Value* first = b.reduce(
      Fn::min, b.apply(Fn::select, {is_best, places, b.scalar(kNowhere, DType::i64)}), taps);
  return channels_first(b, b.squeeze(first, taps));
}

Value* sum_pool(Builder& b, Value* x, const Windows& windows) {
  return pool(b, Fn::add, x, windows, 0);
}

Value* average_pool(Builder& b, Value* x, const Windows& windows, bool counts_padding) {
  Value* total = sum_pool(b, b.widen(x), windows);
  Value* count = b.scalar(1, total->dtype());
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    const Window& window = windows[i];
    Value* along = b.size(window.size, total->dtype());
    if (window.keeps_partial || (!counts_padding && !(window.before + window.after).is(0))) {
      // The taps of each window, in the coordinates of the padded axis.
      const Shape grid{total->dim(2 + i), window.size};
      Value* at =
          b.apply(Fn::add, {b.apply(Fn::mul, {b.positions(grid, 0), b.size(window.stride)}),
                            b.apply(Fn::mul, {b.positions(grid, 1), b.size(window.dilation)})});
      const Int end = window.before + x->dim(2 + i) + (counts_padding ? window.after : 0);
      Value* counts =
          b.apply(Fn::logical_and,
                  {b.apply(Fn::less_equal, {b.size(counts_padding ? 0 : window.before), at}),
                   b.apply(Fn::less, {at, b.size(end)})});
      along = b.reduce(Fn::add, b.cast(counts, total->dtype()), {1});
      along = b.reshape(along, concatenated({grid[0]}, Shape(windows.size() - i - 1, 1)));
    }
    count = b.apply(Fn::mul, {count, along});
  }
  return b.cast(b.apply(Fn::div, {total, count}), x->dtype());
}

Value* adaptive_pool(Builder& b, Value* x, int64_t axis, const Int& count, Fn fn) {
  const Int size = x->dim(axis);
  b.require(count >= 0 && size > 0, "cannot pool {} elements into {}", {size, count});
  const auto finish = [&](Value* windows, int64_t along) {
    return fn == Fn::add ? b.mean(windows, {along}) : b.reduce(fn, windows, {along});
  };
  if (b.facts().proves(count == 1)) return finish(x, axis);

  // Every window is read as long as the longest, and its last element repeats to fill that.
  const Shape grid{count, b.shorten(min(ceil_div(size, max(count, 1)) + 1, size))};
  const auto edge = [&](int64_t next, const Int& round) {
    Value* scaled = b.apply(Fn::add, {b.apply(Fn::mul, {b.positions(grid, 0), b.size(size)}),
                                      b.size(size * next + round)});
    return b.apply(Fn::div, {scaled, b.size(max(count, 1))});
  };
  Value* at = b.apply(Fn::add, {edge(0, 0), b.positions(grid, 1)});
  Value* last = b.apply(Fn::sub, edge(1, count - 1), 1);
  Value* windows = b.take(b.widen(x), b.apply(Fn::min, {at, last}), axis);
  if (fn != Fn::add) return b.cast(b.squeeze(finish(windows, axis + 1), {axis + 1}), x->dtype());
  Value* inside =
      b.unsqueeze(b.apply(Fn::less_equal, {at, last}), axes_between(2, x->rank() - axis + 1));
  Value* total = b.reduce(
      Fn::add, b.apply(Fn::select, {inside, windows, b.scalar(0, windows->dtype())}), {axis + 1});
  Value* mean = b.apply(Fn::div, {total, b.reduce(Fn::add, b.cast(inside, windows->dtype()), {1})});
  return b.cast(b.squeeze(mean, {axis + 1}), x->dtype());
}

}  // namespace anyshape
