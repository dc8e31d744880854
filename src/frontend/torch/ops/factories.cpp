// Operators that make a tensor from sizes and numbers. An "empty" one holds zeros.
#include "frontend/torch/registry.h"

namespace anyshape::torch {
namespace {

using sym::Int;

/// The sizes, or else those of the tensor that it is to be like.
Shape wanted_shape(const AtenNode& node) {
  node.ignore({0, "stride", "physical_layout"});
  return node.has("size") ? node.sizes("size") : node.self()->shape();
}

template <int kValue>
Outputs filled(Builder& b, const AtenNode& node) {
  return b.filled(wanted_shape(node), kValue, node.result_type());
}

Outputs convert_full(Builder& b, const AtenNode& node) {
  return b.broadcast_to(
      b.cast(node.value(node.has("value") ? "value" : "fill_value"), node.result_type()),
      wanted_shape(node));
}

Outputs convert_arange(Builder& b, const AtenNode& node) {
  const auto is_real = [&](const char* name) {
    return node.has(name) && is_float(node.value(name)->dtype());
  };
  // For an int64 result, PyTorch truncates the three numbers first.
  const bool in_integers =
      node.result_type() == DType::i64 || !(is_real("start") || is_real("end") || is_real("step"));
  const DType dtype = in_integers ? DType::i64 : DType::f64;
  const auto number = [&](const char* name, double fallback) {
    return Term(b, node.has(name) ? node.value(name) : b.scalar(fallback, dtype)).to(dtype);
  };
  const Term start = number("start", 0);
  const Term span = number("end", 0) - start;
  const Term step = number("step", 1);
  const auto holds = [&](const Term& condition) { return b.condition_of(condition.value()); };
  b.require((holds(step > 0) && holds(span >= 0)) || (holds(step < 0) && holds(span <= 0)),
            "has a step that does not lead from its start to its end");
  const Term count =
      in_integers ? -(-span)(Fn::floor_div, step) : (span / step)(Fn::ceil).to(DType::i64);
  const Int length = b.shorten(max(b.sizes_of(count.value())[0], 0));
  return Term(b, b.iota(length)).to(dtype) * step + start;
}

Outputs convert_linspace(Builder& b, const AtenNode& node) {
  const Int steps = node.size("steps");
  b.require(steps >= 0, "cannot make {} steps", {steps});
  const auto number = [&](int position) {
    const Term given(b, node.value(position));
    return (is_float(node.result_type()) ? given : given.to(node.result_type())).to(DType::f64);
  };
  const Term at = Term(b, b.iota(steps)).to(DType::f64);
  const Term last(b, b.size(max(steps - 1, 1), DType::f64));
  const Term step = (number(1) - number(0)) / last;
  // Each half counts from its own end, which makes both ends exact.
  return where(at < Term(b, b.size(max(floor_div(steps, 2), 1), DType::f64)), number(0) + step * at,
               number(1) - step * (last - at));
}

Outputs convert_eye(Builder& b, const AtenNode& node) {
  const Shape shape{node.size("n"), node.size("m", node.size("n"))};
  b.require(shape[0] >= 0 && shape[1] >= 0, "cannot make a {} by {} matrix", shape);
  return b.apply(Fn::equal, {b.positions(shape, 0), b.positions(shape, 1)});
}

}  // namespace

Converters factory_converters() {
  return {
      {"arange", convert_arange},
      {"empty empty_like empty_strided empty_permuted new_empty new_empty_strided zero zeros "
       "zeros_like new_zeros",
       filled<0>},
      {"eye", convert_eye},
      {"fill full full_like new_full", convert_full},
      {"linspace", convert_linspace},
      {"ones ones_like new_ones", filled<1>},
      {"scalar_tensor", [](Builder&, const AtenNode& node) -> Outputs { return node.self(); }},
  };
}

}  // namespace anyshape::torch
