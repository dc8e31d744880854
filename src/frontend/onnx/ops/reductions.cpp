#include <array>
#include "frontend/onnx/ops/axis_lists.h"
#include "frontend/onnx/registry.h"
#include "ir/index_map.h"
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
  const bool keeps_dims = node.int_attribute("keepdims", 1) != 0;
  List list = read_list(b, node, "axes", 1, x->rank()).value_or(List());
  if (!keeps_dims) list = with_fixed_length(b, list);
  Shape listed = checked_axes(b, list, x->rank());
  if (node.int_attribute("noop_with_empty_axes", 0) == 0) {
    if (listed.empty()) listed = to_shape(all_axes(x->rank()));
    // A list that may be empty has an entry for each axis.
    for (int64_t i = 0; !list.length.is_constant() && i < std::ssize(listed); ++i)
      listed[i] = b.shorten(select(list.length == 0, i, listed[i]));
  }
  if (auto axes = fixed_dims(listed)) {
    std::erase(*axes, -1);
    return keeps_dims ? kReduce(b, x, *axes) : b.squeeze(kReduce(b, x, *axes), *axes);
  }

  // Each axis is split into one that stays and one that is reduced, of which one has size 1.
  Shape kept;
  Shape reduced;
  Shape index;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    kept.push_back(b.shorten(select(is_listed(axis, listed), 1, x->dim(axis))));
    reduced.push_back(b.shorten(select(is_listed(axis, listed), x->dim(axis), 1)));
    index.push_back(index_symbol(axis) + index_symbol(x->rank() + axis));
  }
  Value* result = kReduce(b, b.view(x, concatenated(kept, reduced), index),
                          axes_between(x->rank(), 2 * x->rank()));
  return b.reshape(result, keeps_dims ? kept : without_axes(b, x->shape(), listed));
}

template <Fn kFn>
Outputs convert_scan(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Shape given = checked_axes(b, read_list(b, node.scalar(1).value(), 1), x->rank());
  if (!given[0].is_constant()) {
    // The axes before it, the axis itself, and those after it.
    Shape parts(3, 1);
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      const std::array is_part{axis<given[0], axis == given[0], axis> given[0]};
      for (size_t i = 0; i < parts.size(); ++i)
        parts[i] = b.shorten(parts[i] * select(is_part[i], x->dim(axis), 1));
    }
    x = b.reshape(x, parts);
  }
  const int64_t axis = given[0].constant().value_or(1);
  const sym::Int size = x->dim(axis);
  const bool reverse = node.int_attribute("reverse", 0) != 0;
  const auto oriented = [&](Value* y) { return reverse ? b.flip(y, axis) : y; };

  x = oriented(x);
  if (node.int_attribute("exclusive", 0) != 0) {
    Value* identity = b.filled(with_dim(x->shape(), axis, 1), kFn == Fn::add ? 0 : 1, x->dtype());
    x = b.slice(b.concat({identity, x}, axis), axis, 0, size);
  }
  return b.reshape(oriented(b.over_axes(Scan(kFn), x, axis, axis + 1)), node.input(0)->shape());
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
