// Operators that rearrange elements.
#include <algorithm>

#include "frontend/onnx/node.h"
#include "ir/index_map.h"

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
      const sym::Answer is_one = b.facts().ask(x->dim(axis) == 1);
      if (is_one == sym::Answer::yes) chosen.push_back(axis);
      if (is_one != sym::Answer::unknown) continue;
      fail(
          "It names no axes, so its rank would depend on whether axis {} has size 1. Name the "
          "axes, or bound that dim.",
          axis);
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
  const Shape repeats = b.sizes_of(node.input(1));
  if (std::ssize(repeats) != x->rank()) fail("It needs one count for each axis.");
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

}  // namespace

Converters layout_converters() {
  return {
      {"Concat", convert_concat},       {"Expand", convert_expand},
      {"Flatten", convert_flatten},     {"Reshape", convert_reshape},
      {"Split", convert_split},         {"Squeeze", convert_squeeze},
      {"Tile", convert_tile},           {"Transpose", convert_transpose},
      {"Unsqueeze", convert_unsqueeze},
  };
}

}  // namespace anyshape::onnx
