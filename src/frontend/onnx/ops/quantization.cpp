// Models that are already quantized. Integer products are computed in integers.
#include <cmath>

#include "frontend/onnx/ops/casts.h"
#include "frontend/onnx/ops/quantization.h"
#include "frontend/onnx/ops/windows.h"
#include "frontend/onnx/registry.h"

namespace anyshape::onnx {
namespace {

void require_blocks(Builder& b, const Value* parameter, const Value* x, int64_t axis,
                    int64_t block) {
  b.require(parameter->dim(axis) == ceil_div(x->dim(axis), block),
            "has {} blocks of {} for {} elements", {parameter->dim(axis), block, x->dim(axis)});
}

/// A scale or a zero point for a whole tensor, for each slice along an axis, or for blocks along
/// it.
Term spread(Builder& b, Value* parameter, const Value* x, int64_t axis, int64_t block = 0) {
  if (parameter->rank() == 0 || sym::product(parameter->shape()).is(1))
    return {b, b.reshape(parameter, {})};
  if (block > 0 && parameter->rank() == x->rank()) {
    axis = to_axis(axis, x->rank());
    require_blocks(b, parameter, x, axis, block);
    parameter =
        b.take(parameter, b.apply(Fn::div, {b.iota(x->dim(axis)), b.size(sym::Int(block))}), axis);
  } else if (parameter->rank() == 1 && x->rank() > 1) {
    parameter = b.unsqueeze(parameter, axes_between(1, x->rank() - to_axis(axis, x->rank())));
  }
  return {b, b.broadcast_to(parameter, x->shape())};
}

DType type_attribute(const OnnxNode& node, std::string_view name, DType fallback) {
  return node.int_attribute(name, 0) != 0 ? to_dtype(node.int_attribute(name)) : fallback;
}

/// The type that QuantizeLinear divides in.
DType division_type(const OnnxNode& node) {
  const DType dtype = type_attribute(node, "precision", node.input(1)->dtype());
  if (!is_float(dtype)) return DType::f64;
  return is_narrow(dtype) ? DType::f32 : dtype;
}

Outputs convert_quantize(Builder& b, const OnnxNode& node) {
  node.ignore({"saturate"});  // Integers always do.
  Value* x = node.input(0);
  Value* zero = node.optional_input(2);
  const int64_t axis = node.int_attribute("axis", 1);
  const int64_t block = node.int_attribute("block_size", 0);
  const DType to =
      type_attribute(node, "output_dtype", zero != nullptr ? zero->dtype() : DType::u8);
  if (zero != nullptr && zero->dtype() != to)
    fail("It gives {}, but its zero point is {}.", name(to), name(zero->dtype()));
  const DType precision = division_type(node);
  const Term ratio =
      Term(b, x).to(precision) / spread(b, b.cast(node.input(1), precision), x, axis, block);
  Term steps = (is_float(to) ? ratio : ratio(Fn::round)).to(DType::f32);
  if (zero != nullptr) steps = steps + spread(b, b.cast(zero, DType::f32), x, axis, block);
  return is_float(to) ? cast_as(b, node, steps.value(), to) : saturate(steps, to).value();
}

/// The type that holds a difference of two quantized values exactly.
DType difference_type(const Value* x) { return is_float(x->dtype()) ? DType::f32 : DType::i32; }

/// An input less its zero point, which may be left out.
Term centered(Builder& b, const OnnxNode& node, size_t input, size_t zero, int64_t axis,
              int64_t block = 0, std::optional<DType> dtype = {}) {
  const Term x = Term(b, node.input(input)).to(dtype.value_or(difference_type(node.input(input))));
  return node.optional_input(zero) != nullptr
             ? x - spread(b, b.cast(node.input(zero), x->dtype()), x.value(), axis, block)
             : x;
}

bool has_whole_blocks(Builder& b, const OnnxNode& node, int64_t axis, int64_t block) {
  const Value* x = node.input(0);
  const auto is_blocked = [&](const Value* parameter) {
    return parameter == nullptr ||
           (parameter->rank() == x->rank() && !sym::product(parameter->shape()).is(1));
  };
  return block > 0 && is_blocked(node.input(1)) && is_blocked(node.optional_input(2)) &&
         b.facts().proves(mod(x->dim(to_axis(axis, x->rank())), block) == 0);
}

/// With an axis for the blocks, the scales are a view and not a lookup, so constant weights fold.
Term dequantize_whole_blocks(Builder& b, const OnnxNode& node, int64_t axis, int64_t block) {
  Value* x = node.input(0);
  const Shape blocks = with_dim(x->shape(), axis, floor_div(x->dim(axis), block));
  const auto parameter = [&](size_t input, DType dtype) {
    require_blocks(b, node.input(input), x, axis, block);
    return Term(b,
                b.unsqueeze(b.broadcast_to(b.cast(node.input(input), dtype), blocks), {axis + 1}));
  };
  Shape split = blocks;
  split.insert(split.begin() + axis + 1, block);
  Term steps = Term(b, b.reshape(x, split)).to(difference_type(x));
  if (node.optional_input(2) != nullptr) steps = steps - parameter(2, steps->dtype());
  return {b, b.reshape((steps.to(DType::f32) * parameter(1, DType::f32)).value(), x->shape())};
}

Outputs convert_dequantize(Builder& b, const OnnxNode& node) {
  const int64_t axis = node.int_attribute("axis", 1);
  const int64_t block = node.int_attribute("block_size", 0);
  const DType to = type_attribute(node, "output_dtype", node.input(1)->dtype());
  if (is_narrow(to)) fail("It cannot give {}. Its output_dtype must be a wider float.", name(to));
  if (has_whole_blocks(b, node, axis, block))
    return dequantize_whole_blocks(b, node, to_axis(axis, node.input(0)->rank()), block).to(to);
  return dequantize(b, node, 0, 1, 2, axis, block).to(to);
}

Outputs convert_dynamic_quantize(Builder& b, const OnnxNode& node) {
  const DynamicCodes x = quantize_dynamically(b, node.term(0));
  return std::vector{x.codes.value(), x.scale.value(), x.zero.value()};
}

Term integer_matmul(Builder& b, const OnnxNode& node, size_t a, size_t a_zero, size_t c,
                    size_t c_zero) {
  return {b, b.matmul(centered(b, node, a, a_zero, -2).value(),
                      centered(b, node, c, c_zero, -1).value())};
}

Term integer_conv(Builder& b, const OnnxNode& node, size_t x, size_t x_zero, size_t w,
                  size_t w_zero, Value* bias) {
  return {b, convolve_as(b, node, centered(b, node, x, x_zero, 1).value(),
                         centered(b, node, w, w_zero, 0).value(), bias)};
}

/// The QLinear operators share the places of their scales and of the result's zero point.
Outputs requantize(Builder& b, const OnnxNode& node, const Term& sums, int64_t left_axis,
                   int64_t right_axis) {
  const auto parameter = [&](size_t input, int64_t axis) {
    return spread(b, node.input(input), sums.value(), axis).to(DType::f32);
  };
  const Term steps = sums.to(DType::f32) *
                     (parameter(1, left_axis) * parameter(4, right_axis) / parameter(6, left_axis));
  const DType to = node.input(7)->dtype();
  if (is_float(to)) return cast_as(b, node, (steps + parameter(7, left_axis)).value(), to);
  return saturate(steps(Fn::round) + parameter(7, left_axis), to);
}

}  // namespace

Term saturate(const Term& x, DType dtype) {
  if (!is_integer(dtype)) fail("It needs an integer type to quantize to.");
  const double end = std::ldexp(1, info(dtype).digits);
  return x.clamped(info(dtype).kind == DTypeKind::signed_integer ? -end : 0, end - 1).to(dtype);
}

DynamicCodes quantize_dynamically(Builder& b, const Term& x) {
  const auto extreme = [&](Fn fn) {
    return Term(b, b.reshape(b.reduce(fn, x.value(), all_axes(x->rank())), {}))(fn, 0);
  };
  const Term range = extreme(Fn::max) - extreme(Fn::min);
  const Term scale = where(range(Fn::equal, 0), 1, range / 255);
  const Term zero = (-extreme(Fn::min) / scale)(Fn::round).clamped(0, 255);
  return {saturate((x / scale)(Fn::round) + zero, DType::u8), scale, zero.to(DType::u8)};
}

Term dequantize(Builder& b, const OnnxNode& node, size_t codes, size_t scale, size_t zero,
                int64_t axis, int64_t block) {
  const Value* x = node.input(codes);
  // float32 holds every difference of 16-bit codes.
  const DType exact = size_of(x->dtype()) <= 2 ? DType::f32 : difference_type(x);
  return centered(b, node, codes, zero, axis, block, exact).to(DType::f32) *
         spread(b, b.cast(node.input(scale), DType::f32), x, axis, block);
}

Converters quantization_converters() {
  using N = const OnnxNode&;
  return {
      {"ConvInteger",
       [](Builder& b, N n) -> Outputs { return integer_conv(b, n, 0, 2, 1, 3, nullptr); }},
      {"DequantizeLinear", convert_dequantize},
      {"DynamicQuantizeLinear", convert_dynamic_quantize},
      {"MatMulInteger",
       [](Builder& b, N n) -> Outputs { return integer_matmul(b, n, 0, 2, 1, 3); }},
      {"QLinearConv",
       [](Builder& b, N n) {
         return requantize(b, n, integer_conv(b, n, 0, 2, 3, 5, n.optional_input(8)), 1, 1);
       }},
      {"QLinearMatMul",
       [](Builder& b, N n) { return requantize(b, n, integer_matmul(b, n, 0, 2, 3, 5), -2, -1); }},
      {"QuantizeLinear", convert_quantize},
  };
}

}  // namespace anyshape::onnx
