// Operators that rearrange elements.
#include <algorithm>

#include "frontend/onnx/registry.h"

#include "frontend/onnx/ops/axis_lists.h"
#include "ir/compose/padding.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

Outputs convert_reshape(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const bool zero_copies = node.int_attribute("allowzero", 0) == 0;
  Shape shape = b.sizes_of(node.input(1));

  // An entry that comes from sizes or data may turn out to be 0 on any call.
  for (int64_t axis = 0; zero_copies && axis < std::ssize(shape); ++axis) {
    Int& dim = shape[axis];
    if (axis >= x->rank()) {
      b.require(dim != 0, "has a 0 for axis {}, which its input lacks", {axis});
      continue;
    }
    const Int copied = b.facts().simplify(select(dim == 0, x->dim(axis), dim));
    if (!same(copied, b.facts().simplify(dim)) && !b.assume(dim != 0)) dim = b.shorten(copied);
  }
  return b.reshape_inferring(x, shape);
}

Outputs convert_flatten(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  int64_t axis = node.int_attribute("axis", 1);
  // Unlike most axes, this one may equal the rank.
  if (axis != x->rank()) axis = to_axis(axis, x->rank());
  return b.reshape(x, {sym::product(axes(x->shape(), 0, axis)),
                       sym::product(axes(x->shape(), axis, x->rank()))});
}

Outputs convert_squeeze(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  Shape chosen = node.axes("axes", 1, x->rank()).value_or(Shape());
  for (const int64_t axis : chosen.empty() ? all_axes(x->rank()) : Axes()) {
    const std::optional<bool> is_one = b.fork(x->dim(axis) == 1);
    if (!is_one) fail("It names no axes, so its rank would vary inside a branch or loop.");
    if (*is_one) chosen.emplace_back(axis);
  }
  if (const auto axes = fixed_dims(chosen)) return b.squeeze(x, *axes);
  for (const int64_t axis : all_axes(x->rank())) {
    b.require(!is_listed(axis, chosen) || x->dim(axis) == 1,
              "cannot remove axis {}, whose size is {} and not 1", {axis, x->dim(axis)});
  }
  return b.reshape(x, without_axes(b, x->shape(), chosen));
}

Outputs convert_unsqueeze(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Shape given = node.sizes("axes", 1).value_or(Shape());
  const Shape added = checked_axes(b, {given, std::ssize(given)}, x->rank() + std::ssize(given));
  if (const auto axes = fixed_dims(added)) return b.unsqueeze(x, *axes);
  return b.reshape(x, with_unit_axes(b, x->shape(), added));
}

Outputs convert_transpose(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  std::vector<int64_t> order = all_axes(x->rank());
  std::ranges::reverse(order);
  if (node.has("perm")) order = to_axes(node.attribute("perm").integers, x->rank());
  if (std::ssize(order) != x->rank()) fail("Its perm must name every axis.");
  return b.transpose(x, order);
}

Outputs convert_expand(Builder& b, const OnnxNode& node) {
  return b.expand(node.input(0), b.sizes_of(node.input(1)));
}

Outputs convert_tile(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Shape repeats = b.sizes_of(b.reshape(node.input(1), {x->rank()}));
  return b.tile(x, repeats);
}

Outputs convert_concat(Builder& b, const OnnxNode& node) {
  return b.concat(node.all_inputs(), to_axis(node.int_attribute("axis"), node.input(0)->rank()));
}

Outputs convert_split(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const int64_t axis = to_axis(node.int_attribute("axis", 0), x->rank());
  const Int total = x->dim(axis);
  const auto count = static_cast<int64_t>(node.output_count());
  if (count == 0 || node.int_attribute("num_outputs", count) != count)
    fail("Its num_outputs differs from its outputs.");
  Shape lengths(count, ceil_div(total, count));
  if (node.has("num_outputs")) lengths.back() = total - lengths[0] * (count - 1);
  if (Value* given = node.optional_input(1);
      given != nullptr && !sym::product(b.dims(given)).is(0)) {
    const Int length = sym::product(given->shape());
    b.require(length == count, "has {} lengths for {} outputs", {length, count});
    lengths = b.sizes_of(b.reshape(given, {count}));
  } else if (node.has("split") && !node.attribute("split").integers.empty()) {
    lengths = node.ints("split", count, 0);
  }
  return b.split(x, axis, lengths);
}

/// The axes that an input or attribute names, or else all of them.
Shape chosen_axes(const OnnxNode& node, size_t input) {
  const int64_t rank = node.input(0)->rank();
  return node.axes("axes", input, rank).value_or(to_shape(all_axes(rank)));
}

/// The amounts before and after each of `count` axes.
std::pair<Shape, Shape> pad_amounts(Builder& b, const OnnxNode& node, const Int& count) {
  if (const std::optional<int64_t> fixed = b.facts().simplify(count).constant()) {
    const Shape amounts = node.has("pads") ? node.ints("pads", 2 * *fixed, 0)
                                           : b.sizes_of(b.reshape(node.input(1), {2 * *fixed}));
    return {axes(amounts, 0, *fixed), axes(amounts, *fixed, 2 * *fixed)};
  }
  Value* amounts = b.reshape(node.input(1), {2 * count});
  const auto half = [&](const Int& start) {
    return read_list(b, b.slice(amounts, 0, start, count), node.input(0)->rank()).entries;
  };
  Shape before = half(0);
  return {std::move(before), half(count)};
}

/// Names a size that is a sum of sizes from data. A product of several such sums has too many
/// terms.
Value* with_named_size(Builder& b, Value* x, int64_t axis) {
  Sizes& sizes = b.graph().sizes();
  const Int name = sizes.unused_symbol("t");
  sizes.define(name, max(x->dim(axis), 0));
  return b.slice(x, axis, 0, name);
}

Outputs convert_pad(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const auto mode =
      static_cast<PadMode>(node.choice("mode", {"constant", "edge", "reflect", "wrap"}));
  if (const Value* given = node.optional_input(3)) {
    const Shape lengths{sym::product(node.input(1)->shape()), sym::product(given->shape())};
    b.require(lengths[0] == 2 * lengths[1], "has {} pads for {} axes", lengths);
  }
  const List list = read_list(b, node, "axes", 3, x->rank())
                        .value_or(List{to_shape(all_axes(x->rank())), x->rank()});
  const Shape padded = checked_axes(b, list, x->rank());
  const auto [starts, ends] = pad_amounts(b, node, list.length);
  Value* fill = node.optional_input(2) != nullptr
                    ? node.scalar(2).value()
                    : b.scalar(node.float_attribute("value", 0), x->dtype());
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    const Int before = for_axis(b, axis, padded, starts, 0);
    const Int after = for_axis(b, axis, padded, ends, 0);
    // Cropping comes first, and changes what the other modes repeat.
    x = pad(b, x, axis, min(before, 0), min(after, 0), PadMode::constant, fill);
    x = pad(b, x, axis, max(before, 0), max(after, 0), mode, fill);
    if (x->rank() > 3 && b.facts().stage(max(before, after)) > 0) x = with_named_size(b, x, axis);
  }
  return x;
}

Outputs convert_center_crop_pad(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Shape changed = chosen_axes(node, 2);
  const Shape sizes = b.sizes_of(b.reshape(node.input(1), {std::ssize(changed)}));
  for (const int64_t axis : all_axes(x->rank())) {
    const Int growth = for_axis(b, axis, changed, sizes, x->dim(axis)) - x->dim(axis);
    const Int before = trunc_div(growth, 2);
    x = pad(b, x, axis, before, growth - before, PadMode::constant, b.scalar(0, x->dtype()));
  }
  return x;
}

template <bool kToSpace>
Outputs convert_blocks(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Int r = node.int_attribute("blocksize");
  if (x->rank() != 4 || r->value < 1) fail("It needs 4 axes and a positive block size.");
  const Int n = x->dim(0);
  if (!kToSpace) {
    const Int h = floor_div(x->dim(2), r);
    const Int w = floor_div(x->dim(3), r);
    return b.reshape(b.transpose(b.reshape(x, {n, x->dim(1), h, r, w, r}), {0, 3, 5, 1, 2, 4}),
                     {n, x->dim(1) * r * r, h, w});
  }
  const Int c = floor_div(x->dim(1), r * r);
  Value* blocks =
      node.choice("mode", {"DCR", "CRD"}) == 0
          ? b.transpose(b.reshape(x, {n, r, r, c, x->dim(2), x->dim(3)}), {0, 3, 4, 1, 5, 2})
          : b.transpose(b.reshape(x, {n, c, r, r, x->dim(2), x->dim(3)}), {0, 1, 4, 2, 5, 3});
  return b.reshape(blocks, {n, c, x->dim(2) * r, x->dim(3) * r});
}

}  // namespace

Converters layout_converters() {
  return {
      {"CenterCropPad", convert_center_crop_pad},
      {"Concat", convert_concat},
      {"DepthToSpace", convert_blocks<true>},
      {"Expand", convert_expand},
      {"Flatten", convert_flatten},
      {"Pad", convert_pad},
      {"Reshape", convert_reshape},
      {"SpaceToDepth", convert_blocks<false>},
      {"Split", convert_split},
      {"Squeeze", convert_squeeze},
      {"Tile", convert_tile},
      {"Transpose", convert_transpose},
      {"Unsqueeze", convert_unsqueeze},
  };
}

}  // namespace anyshape::onnx
