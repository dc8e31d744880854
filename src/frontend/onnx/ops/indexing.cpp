// Operators that pick elements.
#include "frontend/onnx/ops/axis_lists.h"
#include "frontend/onnx/registry.h"

namespace anyshape::onnx {
namespace {

Outputs convert_slice(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Shape starts = node.sizes("starts", 1).value_or(Shape());
  const Shape ends = node.sizes("ends", 2).value_or(Shape());
  const Shape sliced =
      node.axes("axes", 3, x->rank()).value_or(to_shape(all_axes(std::ssize(starts))));
  const Shape steps = node.sizes("steps", 4).value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || sliced.size() != starts.size() ||
      steps.size() != starts.size() || std::ssize(starts) > x->rank()) {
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
  const int64_t count = b.dims(tuples)[last].constant().value_or(0);
  if (count < 1 || count > x->rank() - batch) {
    fail("The last axis of its indices must have a fixed size from 1 to {}.", x->rank() - batch);
  }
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
