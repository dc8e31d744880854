// Operators that make a tensor from constants and sizes.
#include <algorithm>

#include <numbers>
#include "base/hash.h"
#include "base/scalar.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/random.h"
#include "ir/ops/sources.h"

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
  return b.constant(node.tensor_attribute(node.has("sparse_value") ? "sparse_value" : "value"));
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

Outputs convert_eye_like(Builder& b, const OnnxNode& node) {
  const Value* x = node.input(0);
  if (x->rank() != 2) fail("It needs a matrix.");
  const Term offset = Term(b, b.positions(x->shape(), 1)) - Term(b, b.positions(x->shape(), 0));
  return offset(Fn::equal, Term(b, b.size(sym::Int(node.int_attribute("k", 0)))))
      .to(node.has("dtype") ? to_dtype(node.int_attribute("dtype")) : x->dtype());
}

Outputs convert_one_hot(Builder& b, const OnnxNode& node) {
  const int64_t axis = to_axis(node.int_attribute("axis", -1), node.input(0)->rank() + 1);
  const Term depth = node.scalar(1).to(DType::i64);
  const sym::Int count = b.sizes_of(depth.value())[0];
  b.require(count > 0, "cannot make {} classes", {count});
  const Term index = Term(b, b.unsqueeze(node.input(0), {axis})).to(DType::i64);
  const Term is_on = where(index < 0, index + depth, index)(
      Fn::equal, Term(b, b.positions(with_dim(index->shape(), axis, count), axis)));
  const std::vector<Value*> values = b.split(b.reshape(node.input(2), {2}), 0, {1, 1});
  return b.apply(Fn::select, {is_on.value(), values[1], values[0]});
}

/// a0 - a1 cos(t) + a2 cos(2t), with a0 and a2 in millionths.
template <int kA0, int kA2>
Outputs convert_window(Builder& b, const OnnxNode& node) {
  const sym::Int size = b.sizes_of(node.scalar(0).value())[0];
  b.require(size >= 0, "cannot make a window of {}", {size});
  const Term period(b,
                    b.size(node.int_attribute("periodic", 1) != 0 ? size : size - 1, DType::f64));
  const Term angle = Term(b, b.iota(size)).to(DType::f64) * (2 * std::numbers::pi) / period;
  const double a0 = kA0 * 1e-6;
  const double a2 = kA2 * 1e-6;
  return (a0 - (1 - a0 - a2) * angle(Fn::cos) + a2 * (2 * angle)(Fn::cos))
      .to(to_dtype(node.int_attribute("output_datatype", 1)));
}

enum class Distribution : uint8_t { uniform, normal, bernoulli };

template <Distribution kKind>
Outputs convert_random(Builder& b, const OnnxNode& node) {
  const Value* like = node.optional_input(0);
  const Shape shape = like != nullptr ? like->shape() : to_shape(node.attribute("shape").integers);
  const DType dtype = node.has("dtype") || like == nullptr
                          ? to_dtype(node.int_attribute("dtype", 1))
                          : like->dtype();
  Value* seed = node.has("seed")
                    ? b.size(sym::Int(sym::encode_real(node.float_attribute("seed"))), DType::u64)
                    : b.add(Seed());
  const uint64_t stream = node.has("seed") ? 0 : hash_bytes(node.first_output());
  if (kKind == Distribution::normal) {
    return (random_normal(b, shape, seed, stream) * node.float_attribute("scale", 1) +
            node.float_attribute("mean", 0))
        .to(dtype);
  }
  const Term unit = random_uniform(b, shape, seed, stream);
  if (kKind == Distribution::bernoulli) return (unit < node.term(0).to(DType::f64)).to(dtype);
  return (unit * (node.float_attribute("high", 1) - node.float_attribute("low", 0)) +
          node.float_attribute("low", 0))
      .to(dtype);
}

}  // namespace

Converters generator_converters() {
  return {
      {"Bernoulli", convert_random<Distribution::bernoulli>},
      {"BlackmanWindow", convert_window<420000, 80000>},
      {"Constant", convert_constant},
      {"ConstantOfShape", convert_constant_of_shape},
      {"EyeLike", convert_eye_like},
      {"HammingWindow", convert_window<543478, 0>},
      {"HannWindow", convert_window<500000, 0>},
      {"OneHot", convert_one_hot},
      {"RandomNormal", convert_random<Distribution::normal>},
      {"RandomNormalLike", convert_random<Distribution::normal>},
      {"RandomUniform", convert_random<Distribution::uniform>},
      {"RandomUniformLike", convert_random<Distribution::uniform>},
      {"Range", convert_range},
      {"Shape", convert_shape},
      {"Size", convert_size},
  };
}

}  // namespace anyshape::onnx
