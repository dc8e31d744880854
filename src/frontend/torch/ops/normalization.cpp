#include <cfloat>

#include "frontend/torch/registry.h"
#include "ir/ops.h"

namespace anyshape::torch {
namespace {

using sym::Int;

/// A "dtype" argument converts the input first.
Value* softmax_input(Builder& b, const AtenNode& node) {
  node.ignore({"half_to_float"});
  return b.widen(b.cast(with_an_axis(b, node.self()), node.result_type()));
}

template <bool kIsSafe>
Outputs convert_softmax(Builder& b, const AtenNode& node) {
  return b.over_axes(Softmax(false, kIsSafe), softmax_input(b, node), node.axis("dim"),
                     node.axis("dim") + 1);
}

/// `shape` is what the weight and the bias are reshaped to.
Value* scale_and_shift(Builder& b, const AtenNode& node, Value* x, const Shape& shape) {
  if (node.has("weight")) x = b.apply(Fn::mul, {x, b.reshape(node.term("weight").value(), shape)});
  return node.has("bias") ? b.apply(Fn::add, {x, b.reshape(node.term("bias").value(), shape)}) : x;
}

Shape per_channel(const Value* x) {
  if (x->rank() == 1 && x->dim(0).is(0)) return x->shape();
  if (x->rank() < 2) fail("It needs a batch and channels.");
  return concatenated({x->dim(1)}, Shape(x->rank() - 2, 1));
}

Value* inverse_deviation(Builder& b, Value* x, const Axes& axes, double epsilon) {
  return (1 / (Term(b, b.variance(x, axes, 0)) + epsilon)(Fn::sqrt)).value();
}

template <bool kCentered>
Outputs convert_layer_norm(Builder& b, const AtenNode& node) {
  node.ignore({"cudnn_enable"});
  Value* x = node.term(0).value();
  const Shape shape = node.sizes("normalized_shape");
  const int64_t first = x->rank() - std::ssize(shape);
  if (first < 0 || shape.empty()) fail("Its normalized_shape does not suit its input.");
  for (int64_t axis = first; axis < x->rank(); ++axis) {
    b.require(x->dim(axis) == shape[axis - first], "normalizes a size of {}, but got {}",
              {shape[axis - first], x->dim(axis)});
  }
  const double epsilon =
      node.real("eps", kCentered ? 1e-5 : (x->dtype() == DType::f64 ? DBL_EPSILON : FLT_EPSILON));
  Value* y = scale_and_shift(
      b, node, b.over_axes(Normalize(epsilon, kCentered), x, first, x->rank()), shape);
  if (node.result_count() == 1 || !kCentered) return y;
  const Axes axes = axes_between(first, x->rank());
  return std::vector{y, b.mean(x, axes), inverse_deviation(b, x, axes, epsilon)};
}

Outputs normalize_groups(Builder& b, const AtenNode& node, const Int& groups) {
  Value* x = node.term(0).value();
  const Shape channels = per_channel(x);
  const double epsilon = node.real("eps", 1e-5);
  Value* y = scale_and_shift(b, node, b.normalize_groups(x, groups, epsilon), channels);
  Value* rows = b.reshape(
      x, {x->dim(0), groups, floor_div(sym::product(axes(x->shape(), 1, x->rank())), groups)});
  return std::vector{y, b.squeeze(b.mean(rows, {2}), {2}),
                     b.squeeze(inverse_deviation(b, rows, {2}, epsilon), {2})};
}

Outputs convert_group_norm(Builder& b, const AtenNode& node) {
  node.ignore({"cudnn_enabled", "N", "C", "HxW"});
  return normalize_groups(b, node, node.size(node.has("group") ? "group" : "num_groups"));
}

/// Whether to use the input's own statistics. Doing so would update running ones, which is
/// training.
bool uses_own_statistics(const AtenNode& node, const char* flag) {
  node.ignore({"momentum", "cudnn_enabled"});
  if (node.flag(flag) && (node.has("running_mean") || node.has("running_var")))
    decline("It is in training mode, and updates its statistics.");
  return node.flag(flag);
}

Value* apply_statistics(Builder& b, const AtenNode& node, Value* mean, Value* variance) {
  const Term x = node.term(0);
  const Shape channels = per_channel(x.value());
  const auto each = [&](Value* values) { return Term(b, b.reshape(values, channels)); };
  // In this order, all that does not involve x folds into two constants.
  const Term scale = (node.has("weight") ? each(node.term("weight").value()) : x.number(1)) /
                     (each(variance) + node.term("eps"))(Fn::sqrt);
  const Term shift =
      (node.has("bias") ? each(node.term("bias").value()) : x.number(0)) - each(mean) * scale;
  return (x * scale + shift).value();
}

Outputs convert_batch_norm(Builder& b, const AtenNode& node) {
  if (!uses_own_statistics(node, "training")) {
    Value* none = b.filled({0}, 0, DType::f32);
    return std::vector{apply_statistics(b, node, node.term("running_mean").value(),
                                        node.term("running_var").value()),
                       none, none};
  }
  Value* x = node.term(0).value();
  Axes others = axes_between(2, x->rank());
  others.push_back(0);
  Value* mean = b.mean(x, others);
  return std::vector{apply_statistics(b, node, mean, b.variance(x, others, 0)),
                     b.squeeze(mean, others),
                     b.squeeze(inverse_deviation(b, x, others, node.real("eps")), others)};
}

Outputs convert_instance_norm(Builder& b, const AtenNode& node) {
  if (uses_own_statistics(node, "use_input_stats"))
    return normalize_groups(b, node, per_channel(node.self())[0]);
  return apply_statistics(b, node, node.term("running_mean").value(),
                          node.term("running_var").value());
}

}  // namespace

Converters normalization_converters() {
  constexpr std::string_view kTraining = "In training mode with running statistics";
  return {
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
       convert_batch_norm, Aliases::never, kTraining},
      {"group_norm native_group_norm", convert_group_norm},
      {"instance_norm", convert_instance_norm, Aliases::never, kTraining},
      {"layer_norm native_layer_norm", convert_layer_norm<true>},
      {"log_softmax _log_softmax",
       [](Builder& b, const AtenNode& node) -> Outputs {
         return b.log_softmax(softmax_input(b, node), {node.axis("dim")});
       }},
      {"rms_norm _fused_rms_norm", convert_layer_norm<false>},
      {"softmax _softmax", convert_softmax<false>},
      {"_safe_softmax", convert_softmax<true>},
  };
}

}  // namespace anyshape::torch
