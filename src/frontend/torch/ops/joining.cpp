// Operators that copy elements into a new arrangement.
#include <algorithm>

#include "frontend/torch/registry.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape::torch {
namespace {

using sym::Int;

std::vector<Value*> promoted_parts(Builder& b, const AtenNode& node) {
  std::vector<Value*> parts = node.values(0);
  if (parts.empty() || std::ranges::count(parts, nullptr) > 0) fail("It needs tensors.");
  for (Value*& part : parts) part = b.cast(part, node.result_type());
  return parts;
}

Outputs convert_cat(Builder& b, const AtenNode& node) {
  std::vector<Value*> parts = promoted_parts(b, node);
  const int64_t rank = std::ssize(node.recorded_result().sizes);
  // An empty vector may stand among tensors of any rank.
  std::erase_if(parts, [&](const Value* part) {
    if (part->rank() != 1 || rank == 1) return false;
    b.require(part->dim(0) == 0, "cannot join a vector of {} to tensors with {} axes",
              {part->dim(0), rank});
    return true;
  });
  const int64_t axis = node.integer("dim", 0);
  if (parts.empty() || parts[0]->rank() != rank) fail("It cannot join tensors of different ranks.");
  return b.concat(parts, rank == 1 ? 0 : to_axis(axis, rank));
}

Outputs convert_stack(Builder& b, const AtenNode& node) {
  std::vector<Value*> parts = promoted_parts(b, node);
  const int64_t axis = to_axis(node.integer("dim", 0), parts[0]->rank() + 1);
  for (Value*& part : parts) part = b.unsqueeze(part, {std::min(axis, part->rank())});
  return b.concat(parts, axis);
}

Outputs convert_repeat(Builder& b, const AtenNode& node) {
  Shape counts = node.sizes(1);
  Value* x = b.unsqueeze(node.self(), axes_between(0, std::ssize(counts) - node.self()->rank()));
  return b.tile(x, concatenated(Shape(x->rank() - counts.size(), 1), counts));
}

/// 0, 1, ... with each number as often as `counts` says.
Value* repeated_positions(Builder& b, const AtenNode& node, Value* counts) {
  counts = b.cast(counts, DType::i64);
  const Int total = b.sizes_of(b.reduce(Fn::add, counts, {0}))[0];
  const Int least = b.sizes_of(b.reduce(Fn::min, counts, {0}))[0];
  b.require(least >= 0 && total >= 0, "cannot repeat an element {} times", {least});
  b.require(node.size("output_size", total) == total, "was promised a size of {}, but gives {}",
            {node.size("output_size", total), total});
  // Mark where each run ends, and count the marks so far.
  Value* ends = b.add(Scan(Fn::add), {counts});
  Value* marks = b.put_along(b.filled({total + 1}, 0, DType::i64), ends,
                             b.filled(ends->shape(), 1, DType::i64), 0, Fn::add);
  return b.slice(b.add(Scan(Fn::add), {marks}), 0, 0, total);
}

Outputs convert_repeat_interleave(Builder& b, const AtenNode& node) {
  if (node.def().arguments.at(0).first == "repeats")
    return repeated_positions(b, node, node.self());
  Value* x = node.has("dim") ? with_an_axis(b, node.self())
                             : b.reshape(node.self(), {sym::product(node.self()->shape())});
  const int64_t axis = node.has("dim") ? node.axis("dim") : 0;
  if (!node.is_number("repeats"))
    return b.take(
        x, repeated_positions(b, node, b.broadcast_to(node.value("repeats"), {x->dim(axis)})),
        axis);
  node.ignore({"output_size"});
  return b.repeat_each(x, axis, node.size("repeats"));
}

Outputs convert_flip(Builder& b, const AtenNode& node) {
  Value* x = with_an_axis(b, node.self());
  for (const int64_t axis : to_axes(node.integers("dims"), x->rank())) x = b.flip(x, axis);
  return x;
}

Outputs convert_roll(Builder& b, const AtenNode& node) {
  const Shape shifts = node.sizes("shifts");
  Axes rolled = node.integers("dims");
  Value* x = rolled.empty() ? b.reshape(node.self(), {sym::product(node.self()->shape())})
                            : with_an_axis(b, node.self());
  if (rolled.empty()) rolled = {0};
  if (shifts.size() != rolled.size()) fail("It needs one shift for each axis.");
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t axis = to_axis(rolled[i], x->rank());
    const Int size = x->dim(axis);
    const Int moved = b.shorten(mod(shifts[i], max(size, 1)));
    x = b.reshape(
        b.concat({b.slice(x, axis, size - moved, moved), b.slice(x, axis, 0, size - moved)}, axis),
        x->shape());
  }
  return b.reshape(x, node.self()->shape());
}

template <bool kShuffles>
Outputs convert_pixel_shuffle(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  const Int r = node.size(1);
  if (x->rank() < 3) fail("It needs channels and two spatial axes.");
  b.require(r > 0, "needs a positive factor");
  const Shape batch = axes(x->shape(), 0, x->rank() - 3);
  const Int c = kShuffles ? floor_div(x->dim(-3), r * r) : x->dim(-3);
  const Int h = kShuffles ? x->dim(-2) : floor_div(x->dim(-2), r);
  const Int w = kShuffles ? x->dim(-1) : floor_div(x->dim(-1), r);
  const Int count = sym::product(batch);
  if (kShuffles)
    return b.reshape(b.transpose(b.reshape(x, {count, c, r, r, h, w}), {0, 1, 4, 2, 5, 3}),
                     concatenated(batch, {c, h * r, w * r}));
  return b.reshape(b.transpose(b.reshape(x, {count, c, h, r, w, r}), {0, 1, 3, 5, 2, 4}),
                   concatenated(batch, {c * r * r, h, w}));
}

Outputs convert_meshgrid(Builder& b, const AtenNode& node) {
  std::vector<Value*> vectors = node.values(0);
  const bool swaps = node.string("indexing", "ij") == "xy" && vectors.size() > 1;
  const auto axis_of = [&](size_t i) { return static_cast<int64_t>(swaps && i < 2 ? 1 - i : i); };
  Shape shape(vectors.size());
  for (size_t i = 0; i < vectors.size(); ++i) shape[axis_of(i)] = sym::product(vectors[i]->shape());
  for (size_t i = 0; i < vectors.size(); ++i)
    vectors[i] =
        b.view(b.reshape(vectors[i], {shape[axis_of(i)]}), shape, {index_symbol(axis_of(i))});
  return vectors;
}

template <bool kUpper>
Outputs convert_triangle(Builder& b, const AtenNode& node) {
  return b.triangle(node.self(), b.size(node.size("diagonal", 0)), kUpper);
}

}  // namespace

Converters joining_converters() {
  return {
      {"cat concat concatenate", convert_cat},
      {"flip", convert_flip},
      {"meshgrid", convert_meshgrid},
      {"pixel_shuffle", convert_pixel_shuffle<true>},
      {"pixel_unshuffle", convert_pixel_shuffle<false>},
      {"repeat tile", convert_repeat},
      {"repeat_interleave", convert_repeat_interleave},
      {"roll", convert_roll},
      {"stack", convert_stack},
      {"tril", convert_triangle<false>},
      {"triu", convert_triangle<true>},
  };
}

}  // namespace anyshape::torch
