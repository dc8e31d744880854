// Operators that pick elements.
#include "frontend/onnx/ops/axis_lists.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/forks.h"

namespace anyshape::onnx {
namespace {

Outputs convert_slice(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  // A list of fixed length tells the length of the others, so this comes before any is read.
  for (size_t i = 2; i < node.input_count(); ++i) {
    if (node.optional_input(i) == nullptr) continue;
    const Shape lengths{sym::product(node.input(1)->shape()), sym::product(node.input(i)->shape())};
    b.require(lengths[0] == lengths[1],
              "needs starts, ends, axes and steps of one length, but got {} and {}", lengths);
  }
  const auto read = [&](std::string_view name, size_t input) {
    return read_list(b, node, name, input, x->rank());
  };
  const List first = read("starts", 1).value_or(List());
  const Shape& starts = first.entries;
  const Shape ends = read("ends", 2).value_or(List()).entries;
  const List leading{to_shape(all_axes(std::ssize(starts))), first.length};
  const Shape sliced = checked_axes(b, read("axes", 3).value_or(leading), x->rank());
  const Shape steps = read("steps", 4).value_or(List{Shape(starts.size(), 1), 0}).entries;
  if (ends.size() != starts.size() || sliced.size() != starts.size() ||
      steps.size() != starts.size()) {
    fail("Its starts, ends, axes and steps differ in length.");
  }
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (is_listed(axis, sliced).is(false)) continue;
    x = b.slice_clamped(x, axis, for_axis(b, axis, sliced, starts, 0),
                        for_axis(b, axis, sliced, ends, INT64_MAX),
                        for_axis(b, axis, sliced, steps, 1));
  }
  return x;
}

Outputs convert_gather(Builder& b, const OnnxNode& node) {
  return b.take(node.input(0), node.input(1),
                to_axis(node.int_attribute("axis", 0), node.input(0)->rank()));
}

Outputs convert_gather_elements(Builder& b, const OnnxNode& node) {
  return b.take_along(node.input(0), node.input(1),
                      to_axis(node.int_attribute("axis", 0), node.input(0)->rank()));
}

Outputs convert_gather_nd(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  Value* tuples = node.input(1);
  const int64_t last = tuples->rank() - 1;
  const int64_t batch = node.int_attribute("batch_dims", 0);
  if (batch < 0 || batch > last) fail("Its batch_dims must be less than the rank of its indices.");
  const int64_t count = fork_on_length(b, tuples->dim(last), 1, x->rank() - batch);
  std::vector<Value*> indices;
  for (int64_t i = 0; i < count; ++i)
    indices.push_back(b.squeeze(b.slice(tuples, last, i, 1), {last}));
  return b.index(x, indices, batch);
}

Outputs convert_reverse_sequence(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Axes pair =
      to_axes({node.int_attribute("time_axis", 0), node.int_attribute("batch_axis", 1)}, x->rank());
  const Term length(b, b.unsqueeze(b.reshape(node.input(1), {x->dim(pair[1])}),
                                   axes_between(1, x->rank() - pair[1])));
  const Term time(b, b.unsqueeze(b.iota(x->dim(pair[0])), axes_between(1, x->rank() - pair[0])));
  return b.take_along(
      x, b.broadcast_to(where(time < length, length - 1 - time, time).value(), x->shape()), pair[0],
      false);
}

Outputs convert_trilu(Builder& b, const OnnxNode& node) {
  Value* k =
      node.optional_input(1) != nullptr ? b.reshape(node.input(1), {}) : b.scalar(0, DType::i64);
  return b.triangle(node.input(0), k, node.int_attribute("upper", 1) != 0);
}

}  // namespace

Converters indexing_converters() {
  return {
      {"Gather", convert_gather},      {"GatherElements", convert_gather_elements},
      {"GatherND", convert_gather_nd}, {"ReverseSequence", convert_reverse_sequence},
      {"Slice", convert_slice},        {"Trilu", convert_trilu},
  };
}

}  // namespace anyshape::onnx
