// Operators that pick elements.
#include "frontend/onnx/node.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

Outputs convert_slice(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Shape starts = node.sizes("starts", 1).value_or(Shape());
  const Shape ends = node.sizes("ends", 2).value_or(Shape());
  const std::vector<int64_t> sliced =
      to_axes(node.constants("axes", 3).value_or(all_axes(std::ssize(starts))), x->rank());
  const Shape steps = node.sizes("steps", 4).value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || sliced.size() != starts.size() ||
      steps.size() != starts.size()) {
    fail("Its starts, ends, axes and steps differ in length.");
  }
  for (size_t i = 0; i < starts.size(); ++i) {
    const Int size = x->dim(sliced[i]);
    b.require(steps[i] != 0, "has a step of 0");
    // A backward slice starts at the last element at most, and may end before the first.
    const Int backward = select(steps[i] < 0, 1, 0);
    const auto clamp = [&](const Int& at, const Int& lowest) {
      return b.shorten(min(max(select(at < 0, at + size, at), lowest), size - backward));
    };
    const Int start = clamp(starts[i], 0);
    const Int count = b.shorten(max(ceil_div(clamp(ends[i], -backward) - start, steps[i]), 0));
    // A longer step reaches no second element either, and could overflow a stride.
    const bool is_modest = b.facts().proves(steps[i] >= -INT32_MAX && steps[i] <= INT32_MAX);
    x = b.slice(x, sliced[i], start, count, is_modest ? steps[i] : min(max(steps[i], -size), size));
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

Outputs convert_trilu(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  if (x->rank() < 2) fail("It needs a matrix.");
  Value* rows = b.unsqueeze(b.iota(x->dim(-2)), {1});
  Value* offset = b.apply(Fn::sub, {b.iota(x->dim(-1)), rows});
  Value* k =
      node.optional_input(1) != nullptr ? b.reshape(node.input(1), {}) : b.scalar(0, DType::i64);
  Value* kept = node.int_attribute("upper", 1) != 0 ? b.apply(Fn::less_equal, {k, offset})
                                                    : b.apply(Fn::less_equal, {offset, k});
  return b.apply(Fn::select, {kept, x, b.scalar(0, x->dtype())});
}

}  // namespace

Converters indexing_converters() {
  return {
      {"Gather", convert_gather},      {"GatherElements", convert_gather_elements},
      {"GatherND", convert_gather_nd}, {"Slice", convert_slice},
      {"Trilu", convert_trilu},
  };
}

}  // namespace anyshape::onnx
