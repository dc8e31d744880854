#include <cmath>
#include <limits>

#include "frontend/onnx/ops/casts.h"
#include "frontend/onnx/registry.h"
#include "ir/ops/bit_cast.h"

namespace anyshape::onnx {
namespace {

template <Fn kFn>
Outputs direct(Builder& b, const OnnxNode& node) {
  return b.apply(kFn, node.all_inputs());
}

template <Fn kFn>
Outputs mirrored(Builder& b, const OnnxNode& node) {
  return b.apply(kFn, {node.input(1), node.input(0)});
}

template <Fn kFn>
Outputs folded(Builder& b, const OnnxNode& node) {
  const std::vector<Value*> inputs = node.all_inputs();
  Value* result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) result = b.apply(kFn, {result, inputs[i]});
  return result;
}

Outputs convert_mean(Builder& b, const OnnxNode& node) {
  return b.apply(Fn::div, folded<Fn::add>(b, node).values[0],
                 static_cast<double>(node.all_inputs().size()));
}

Outputs convert_identity(Builder& /*b*/, const OnnxNode& node) { return node.input(0); }

Outputs convert_dropout(Builder& b, const OnnxNode& node) {
  node.ignore({"ratio", "seed"});
  if (Value* training = node.optional_input(2)) {
    b.require(b.sizes_of(b.cast(training, DType::i64)).at(0) == 0,
              "is in training mode, which is not supported");
  }
  Value* x = node.input(0);
  return std::vector{
      x, b.broadcast_to(b.scalar(1, node.opset() < 10 ? x->dtype() : DType::boolean), x->shape())};
}

Outputs convert_cast(Builder& b, const OnnxNode& node) {
  return cast_as(b, node, node.input(0),
                 node.has("to") ? to_dtype(node.int_attribute("to")) : node.input(1)->dtype());
}

Outputs convert_bit_cast(Builder& b, const OnnxNode& node) {
  const DTypeInfo& from = info(node.input(0)->dtype());
  const DTypeInfo& to = info(to_dtype(node.int_attribute("to")));
  if (from.bits != to.bits)
    fail("It cannot read the {} bits of {} as the {} of {}.", from.bits, from.name, to.bits,
         to.name);
  return b.add(BitCast(to.dtype), {node.input(0)});
}

Outputs convert_mod(Builder& b, const OnnxNode& node) {
  return b.apply(node.int_attribute("fmod", 0) != 0 ? Fn::fmod : Fn::mod, node.all_inputs());
}

Outputs convert_pow(Builder& b, const OnnxNode& node) {
  Value* base = node.input(0);
  Value* exponent = node.input(1);
  const bool both_integers = is_integer(base->dtype()) && is_integer(exponent->dtype());
  DType common = both_integers ? DType::i64 : DType::f64;
  if (widens_to(exponent->dtype(), base->dtype())) common = base->dtype();
  return b.cast(b.apply(Fn::pow, {b.cast(base, common), b.cast(exponent, common)}), base->dtype());
}

Outputs convert_reciprocal(Builder& b, const OnnxNode& node) {
  return b.apply(Fn::div, {b.scalar(1, node.input(0)->dtype()), node.input(0)});
}

Outputs convert_bit_shift(Builder& b, const OnnxNode& node) {
  return b.apply(
      node.choice("direction", {"LEFT", "RIGHT"}) == 0 ? Fn::shift_left : Fn::shift_right,
      node.all_inputs());
}

Outputs convert_bitwise_not(Builder& b, const OnnxNode& node) {
  return b.apply(Fn::bit_xor, node.input(0), -1);
}

Outputs convert_clip(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  for (const auto& [name, input, fn] :
       {std::tuple("min", 1, Fn::max), std::tuple("max", 2, Fn::min)}) {
    if (node.has(name)) x = b.apply(fn, x, node.float_attribute(name));
    if (Value* limit = node.optional_input(input)) x = b.apply(fn, {x, b.reshape(limit, {})});
  }
  return x;
}

Outputs convert_is_nan(Builder& /*b*/, const OnnxNode& node) { return node.term(0)(Fn::is_nan); }

Outputs convert_is_inf(Builder& b, const OnnxNode& node) {
  const auto equals = [&](std::string_view attribute, double infinity) {
    return b.apply(Fn::equal, node.term(0).value(),
                   node.int_attribute(attribute, 1) != 0 ? infinity : NAN);
  };
  return b.apply(Fn::logical_or,
                 {equals("detect_negative", -HUGE_VAL), equals("detect_positive", HUGE_VAL)});
}

}  // namespace

Converters elementwise_converters() {
  return {
      {"Abs", direct<Fn::abs>},
      {"Acos", direct<Fn::acos>},
      {"Acosh", direct<Fn::acosh>},
      {"Add", direct<Fn::add>},
      {"And", direct<Fn::logical_and>},
      {"Asin", direct<Fn::asin>},
      {"Asinh", direct<Fn::asinh>},
      {"Atan", direct<Fn::atan>},
      {"Atanh", direct<Fn::atanh>},
      {"BitCast", convert_bit_cast},
      {"BitShift", convert_bit_shift},
      {"BitwiseAnd", direct<Fn::bit_and>},
      {"BitwiseNot", convert_bitwise_not},
      {"BitwiseOr", direct<Fn::bit_or>},
      {"BitwiseXor", direct<Fn::bit_xor>},
      {"Cast", convert_cast},
      {"CastLike", convert_cast},
      {"Ceil", direct<Fn::ceil>},
      {"Clip", convert_clip},
      {"Cos", direct<Fn::cos>},
      {"Cosh", direct<Fn::cosh>},
      {"Div", direct<Fn::div>},
      {"Dropout", convert_dropout},
      {"Equal", direct<Fn::equal>},
      {"Erf", direct<Fn::erf>},
      {"Exp", direct<Fn::exp>},
      {"Floor", direct<Fn::floor>},
      {"Greater", mirrored<Fn::less>},
      {"GreaterOrEqual", mirrored<Fn::less_equal>},
      {"Identity", convert_identity},
      {"IsInf", convert_is_inf},
      {"IsNaN", convert_is_nan},
      {"Less", direct<Fn::less>},
      {"LessOrEqual", direct<Fn::less_equal>},
      {"Log", direct<Fn::log>},
      {"Max", folded<Fn::max>},
      {"Mean", convert_mean},
      {"Min", folded<Fn::min>},
      {"Mod", convert_mod},
      {"Mul", direct<Fn::mul>},
      {"Neg", direct<Fn::neg>},
      {"Not", direct<Fn::logical_not>},
      {"Or", direct<Fn::logical_or>},
      {"Pow", convert_pow},
      {"Reciprocal", convert_reciprocal},
      {"Round", direct<Fn::round>},
      {"Sigmoid", direct<Fn::sigmoid>},
      {"Sign", direct<Fn::sign>},
      {"Sin", direct<Fn::sin>},
      {"Sinh", direct<Fn::sinh>},
      {"Sqrt", direct<Fn::sqrt>},
      {"Sub", direct<Fn::sub>},
      {"Sum", folded<Fn::add>},
      {"Tan", direct<Fn::tan>},
      {"Tanh", direct<Fn::tanh>},
      {"Where", direct<Fn::select>},
      {"Xor", direct<Fn::logical_xor>},
  };
}

}  // namespace anyshape::onnx
