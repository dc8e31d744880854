// Operators that rearrange elements.
#include <algorithm>

#include "frontend/onnx/registry.h"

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
  std::vector<int64_t> chosen = node.constants("axes", 1).value_or(std::vector<int64_t>());
  if (chosen.empty()) {
    for (const int64_t axis : all_axes(x->rank())) {
      const std::optional<bool> is_one = b.fork(x->dim(axis) == 1);
      if (!is_one) fail("It names no axes, so its rank would depend on data. Name the axes.");
      if (*is_one) chosen.push_back(axis);
    }
  }
  return b.squeeze(x, to_axes(chosen, x->rank()));
}

Outputs convert_unsqueeze(Builder& b, const OnnxNode& node) {
  const std::optional<std::vector<int64_t>> added = node.constants("axes", 1);
  if (!added) fail("It names no axes.");
  return b.unsqueeze(node.input(0), to_axes(*added, node.input(0)->rank() + std::ssize(*added)));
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
  Shape lengths = node.sizes("split", 1).value_or(Shape());
  if (lengths.empty()) {
    lengths.assign(count, ceil_div(total, count));
    if (node.has("num_outputs")) lengths.back() = total - lengths[0] * (count - 1);
  }
  if (std::ssize(lengths) != count) fail("It needs one length for each output.");
  return b.split(x, axis, lengths);
}

/// The axes that an input or attribute names, or else all of them.
Axes chosen_axes(const OnnxNode& node, size_t input) {
  const int64_t rank = node.input(0)->rank();
  return to_axes(node.constants("axes", input).value_or(all_axes(rank)), rank);
}

Outputs convert_pad(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const auto mode =
      static_cast<PadMode>(node.choice("mode", {"constant", "edge", "reflect", "wrap"}));
  const Axes padded = chosen_axes(node, 3);
  const int64_t count = std::ssize(padded);
  const Shape amounts = node.has("pads") ? node.ints("pads", 2 * count, 0)
                                         : b.sizes_of(b.reshape(node.input(1), {2 * count}));
  Value* fill = node.optional_input(2) != nullptr
                    ? node.scalar(2).value()
                    : b.scalar(node.float_attribute("value", 0), x->dtype());
  for (int64_t i = count - 1; i >= 0; --i) {
    // Cropping comes first, and changes what the other modes repeat.
    x = pad(b, x, padded[i], min(amounts[i], 0), min(amounts[count + i], 0), PadMode::constant,
            fill);
    x = pad(b, x, padded[i], max(amounts[i], 0), max(amounts[count + i], 0), mode, fill);
  }
  return x;
}

Outputs convert_center_crop_pad(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Axes changed = chosen_axes(node, 2);
  const Shape sizes = b.sizes_of(b.reshape(node.input(1), {std::ssize(changed)}));
  for (size_t i = 0; i < changed.size(); ++i) {
    const Int growth = sizes[i] - x->dim(changed[i]);
    const Int before = trunc_div(growth, 2);
    x = pad(b, x, changed[i], before, growth - before, PadMode::constant, b.scalar(0, x->dtype()));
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
