// Operators that make a tensor from constants and sizes.
#include <algorithm>

#include "base/scalar.h"
#include "frontend/onnx/node.h"

namespace anyshape::onnx {
namespace {

template <class T>
Value* list_constant(Builder& b, const std::vector<T>& values, DType dtype) {
  Tensor tensor(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < std::ssize(values); ++i) write_element(tensor, i, values[i]);
  return b.constant(tensor);
}

Outputs convert_constant(Builder& b, const OnnxNode& node) {
  if (node.has("value_float")) return b.scalar(node.float_attribute("value_float"), DType::f32);
  if (node.has("value_int")) return b.size(sym::Int(node.int_attribute("value_int")));
  if (node.has("value_floats"))
    return list_constant(b, node.attribute("value_floats").reals, DType::f32);
  if (node.has("value_ints"))
    return list_constant(b, node.attribute("value_ints").integers, DType::i64);
  if (!node.has("value")) fail("It holds strings or a sparse tensor, which are not supported.");
  return b.constant(node.tensor_attribute("value"));
}

Outputs convert_constant_of_shape(Builder& b, const OnnxNode& node) {
  Value* fill = node.has("value") ? b.reshape(b.constant(node.tensor_attribute("value")), {})
                                  : b.scalar(0, DType::f32);
  return b.broadcast_to(fill, b.sizes_of(node.input(0)));
}

Outputs convert_shape(Builder& b, const OnnxNode& node) {
  const int64_t rank = node.input(0)->rank();
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(node.int_attribute("start", 0));
  const int64_t end = clamped(node.int_attribute("end", rank));
  return b.sizes(axes(node.input(0)->shape(), start, std::max(start, end)));
}

Outputs convert_size(Builder& b, const OnnxNode& node) {
  return b.size(sym::product(node.input(0)->shape()));
}

Outputs convert_range(Builder& b, const OnnxNode& node) {
  node.ignore({"stash_type"});
  const DType dtype = node.input(0)->dtype();
  const auto scalar = [&](size_t index) {
    return b.cast(b.reshape(node.input(index), {}), is_float(dtype) ? DType::f64 : DType::i64);
  };
  Value* start = scalar(0);
  Value* limit = scalar(1);
  Value* delta = scalar(2);
  const auto size = [&](Value* x) { return b.sizes_of(b.cast(x, DType::i64))[0]; };

  b.require(size(b.apply(Fn::equal, delta, 0)) == 0, "has a step of 0");
  const sym::Int count =
      is_float(dtype)
          ? size(b.apply(Fn::ceil, {b.apply(Fn::div, {b.apply(Fn::sub, {limit, start}), delta})}))
          : ceil_div(size(limit) - size(start), size(delta));
  Value* steps = b.cast(b.iota(b.shorten(max(count, 0))), delta->dtype());
  return b.cast(b.apply(Fn::add, {b.apply(Fn::mul, {steps, delta}), start}), dtype);
}

}  // namespace

Converters generator_converters() {
  return {
      {"Constant", convert_constant}, {"ConstantOfShape", convert_constant_of_shape},
      {"Range", convert_range},       {"Shape", convert_shape},
      {"Size", convert_size},
  };
}

}  // namespace anyshape::onnx
