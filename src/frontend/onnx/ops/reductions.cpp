#include "frontend/onnx/registry.h"
#include "ir/ops/rows.h"

namespace anyshape::onnx {
namespace {

template <Fn kFn>
Value* plain(Builder& b, Value* x, const Axes& axes) {
  return b.reduce(kFn, x, axes);
}
Value* mean(Builder& b, Value* x, const Axes& axes) { return b.mean(x, axes); }
Value* l1(Builder& b, Value* x, const Axes& axes) {
  return b.reduce(Fn::add, b.apply(Fn::abs, {x}), axes);
}
Value* sum_square(Builder& b, Value* x, const Axes& axes) {
  return b.reduce(Fn::add, b.apply(Fn::mul, {x, x}), axes);
}

Value* l2(Builder& b, Value* x, const Axes& axes) {
  Value* wide = b.cast(x, widens_to(x->dtype(), DType::f32) ? DType::f32 : DType::f64);
  return b.cast(b.apply(Fn::sqrt, {sum_square(b, wide, axes)}), x->dtype());
}

Value* log_sum(Builder& b, Value* x, const Axes& axes) {
  return b.apply(Fn::log, {b.reduce(Fn::add, x, axes)});
}
Value* log_sum_exp(Builder& b, Value* x, const Axes& axes) { return b.log_sum_exp(x, axes); }

template <Value* (*kReduce)(Builder&, Value*, const Axes&)>
Outputs convert_reduce(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  Axes axes = to_axes(node.constants("axes", 1).value_or(Axes()), x->rank());
  if (node.int_attribute("noop_with_empty_axes", 0) == 0 && axes.empty())
    axes = all_axes(x->rank());
  Value* result = kReduce(b, x, axes);
  return node.int_attribute("keepdims", 1) != 0 ? result : b.squeeze(result, axes);
}

template <Fn kFn>
Outputs convert_scan(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Axes given = node.constants("axis", 1).value_or(Axes());
  if (given.size() != 1) fail("It needs one axis.");
  const int64_t axis = to_axis(given[0], x->rank());
  const sym::Int size = x->dim(axis);
  const bool reverse = node.int_attribute("reverse", 0) != 0;
  const auto oriented = [&](Value* y) { return reverse ? b.flip(y, axis) : y; };

  x = oriented(x);
  if (node.int_attribute("exclusive", 0) != 0) {
    Value* identity = b.filled(with_dim(x->shape(), axis, 1), kFn == Fn::add ? 0 : 1, x->dtype());
    x = b.slice(b.concat({identity, x}, axis), axis, 0, size);
  }
  return oriented(b.over_axes(Scan(kFn), x, axis, axis + 1));
}

}  // namespace

Converters reduction_converters() {
  return {
      {"CumProd", convert_scan<Fn::mul>},
      {"CumSum", convert_scan<Fn::add>},
      {"ReduceL1", convert_reduce<l1>},
      {"ReduceL2", convert_reduce<l2>},
      {"ReduceLogSum", convert_reduce<log_sum>},
      {"ReduceLogSumExp", convert_reduce<log_sum_exp>},
      {"ReduceMax", convert_reduce<plain<Fn::max>>},
      {"ReduceMean", convert_reduce<mean>},
      {"ReduceMin", convert_reduce<plain<Fn::min>>},
      {"ReduceProd", convert_reduce<plain<Fn::mul>>},
      {"ReduceSum", convert_reduce<plain<Fn::add>>},
      {"ReduceSumSquare", convert_reduce<sum_square>},
  };
}

}  // namespace anyshape::onnx
