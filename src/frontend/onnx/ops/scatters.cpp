#include <array>

#include "frontend/onnx/registry.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

Fn reduction(const OnnxNode& node) {
  constexpr std::array kFunctions{Scatter::kReplace, Fn::add, Fn::mul, Fn::max, Fn::min};
  return kFunctions[node.choice("reduction", {"none", "add", "mul", "max", "min"})];
}

/// The updates, which must have exactly this shape.
Value* updates_of(Builder& b, Value* updates, const Shape& shape) {
  if (updates->rank() != std::ssize(shape)) fail("It needs updates with {} axes.", shape.size());
  for (int64_t axis = 0; axis < updates->rank(); ++axis) {
    b.require(updates->dim(axis) == shape[axis], "needs {} updates along axis {}, but has {}",
              {shape[axis], axis, updates->dim(axis)});
  }
  return b.broadcast_to(updates, shape);
}

Outputs convert_scatter_elements(Builder& b, const OnnxNode& node) {
  const int64_t axis = to_axis(node.int_attribute("axis", 0), node.input(0)->rank());
  return b.put_along(node.input(0), node.input(1),
                     updates_of(b, node.input(2), node.input(1)->shape()), axis, reduction(node));
}

Outputs convert_scatter_nd(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  Value* tuples = node.input(1);
  const int64_t last = tuples->rank() - 1;
  // The ranks give the length of the tuples, even where their own size is symbolic.
  const int64_t count = last + x->rank() - node.input(2)->rank();
  if (last < 0 || count < 1 || count > x->rank())
    fail("The ranks of its inputs do not fit together.");
  Value* updates =
      updates_of(b, node.input(2),
                 concatenated(axes(tuples->shape(), 0, last), axes(x->shape(), count, x->rank())));
  std::vector<Value*> by_axis = b.split(tuples, last, Shape(count, 1));
  for (Value*& index : by_axis)
    index = b.unsqueeze(b.squeeze(index, {last}), axes_between(last, updates->rank()));
  return b.scatter(x, updates, concatenated(Shape(count, 0), index_range(last, updates->rank())),
                   by_axis, reduction(node));
}

Outputs convert_tensor_scatter(Builder& b, const OnnxNode& node) {
  Value* cache = node.input(0);
  const int64_t axis = to_axis(node.int_attribute("axis", -2), cache->rank());
  if (node.input(1)->rank() != cache->rank()) fail("It needs an update of its cache's rank.");
  Value* updates =
      updates_of(b, node.input(1), with_dim(cache->shape(), axis, node.input(1)->dim(axis)));
  Term at(b, b.unsqueeze(b.iota(updates->dim(axis)), axes_between(1, cache->rank() - axis)));
  if (node.optional_input(2) != nullptr)
    at = at + Term(b, b.reshape(node.input(2),
                                concatenated({cache->dim(0)}, Shape(cache->rank() - 1, 1))));
  if (node.choice("mode", {"linear", "circular"}) == 1)
    at = at(Fn::mod, Term(b, b.size(max(cache->dim(axis), 1))));
  return b.put_along(cache, b.broadcast_to(at.value(), updates->shape()), updates, axis,
                     Scatter::kReplace, false);
}

}  // namespace

Converters scatter_converters() {
  return {
      {"Scatter", convert_scatter_elements},
      {"ScatterElements", convert_scatter_elements},
      {"ScatterND", convert_scatter_nd},
      {"TensorScatter", convert_tensor_scatter},
  };
}

}  // namespace anyshape::onnx
