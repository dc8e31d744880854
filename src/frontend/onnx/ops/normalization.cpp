#include "frontend/onnx/registry.h"
#include "ir/compose/ordering.h"
#include "ir/compose/windows.h"
#include "ir/ops/rows.h"

namespace anyshape::onnx {
namespace {

/// Before opset 13, a softmax spans all the axes from the given one on.
std::pair<int64_t, int64_t> softmax_axes(const OnnxNode& node) {
  const int64_t rank = node.input(0)->rank();
  const bool is_old = node.opset() < 13;
  const int64_t axis = to_axis(node.int_attribute("axis", is_old ? 1 : -1), rank);
  return {axis, is_old ? rank : axis + 1};
}

Outputs convert_softmax(Builder& b, const OnnxNode& node) {
  const auto [begin, end] = softmax_axes(node);
  return b.over_axes(Softmax(), node.input(0), begin, end);
}

Outputs convert_log_softmax(Builder& b, const OnnxNode& node) {
  const auto [begin, end] = softmax_axes(node);
  return b.log_softmax(node.input(0), axes_between(begin, end));
}

template <bool kCentered>
Outputs convert_norm(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const int64_t axis = to_axis(node.int_attribute("axis", -1), x->rank());
  const double epsilon = node.float_attribute("epsilon", 1e-5F);
  const DType stash = to_dtype(node.int_attribute("stash_type", 1));
  Value* wide = b.cast(x, x->dtype() == DType::f64 ? DType::f64 : DType::f32);

  Value* y = b.cast(b.over_axes(Normalize(epsilon, kCentered), wide, axis, x->rank()),
                    node.input(1)->dtype());
  y = b.apply(Fn::mul, {y, b.broadcast_to(node.input(1), x->shape())});
  if (Value* bias = node.optional_input(2))
    y = b.apply(Fn::add, {y, b.broadcast_to(bias, x->shape())});
  if (node.output_count() == 1) return y;

  const std::vector<int64_t> axes = axes_between(axis, x->rank());
  Value* mean = b.mean(wide, axes);
  Value* spread = b.apply(Fn::sqrt, {b.apply(Fn::add, b.variance(wide, axes, 0), epsilon)});
  return std::vector{y, b.cast(mean, stash),
                     b.cast(b.apply(Fn::div, {b.scalar(1, wide->dtype()), spread}), stash)};
}

/// An input with one value for each channel, shaped to broadcast against the first.
Term per_channel(Builder& b, const OnnxNode& node, size_t input) {
  const Term x = node.term(0);
  const Shape shape =
      concatenated({x->rank() > 1 ? x->dim(1) : 1}, Shape(std::max<int64_t>(x->rank() - 2, 0), 1));
  return Term(b, b.reshape(node.input(input), shape)).to(x->dtype());
}

Outputs convert_batch_norm(Builder& b, const OnnxNode& node) {
  node.ignore({"momentum"});
  if (node.int_attribute("training_mode", 0) != 0 || node.int_attribute("spatial", 1) != 1)
    fail("It is in training mode or is not spatial, which is not supported.");
  // In this order, all that does not involve x folds into two constants.
  const Term scale = per_channel(b, node, 1) /
                     (per_channel(b, node, 4) + node.float_attribute("epsilon", 1e-5F))(Fn::sqrt);
  return (node.term(0) * scale + (per_channel(b, node, 2) - per_channel(b, node, 3) * scale))
      .to(node.input(0)->dtype());
}

template <bool kEachChannel>
Outputs convert_group_norm(Builder& b, const OnnxNode& node) {
  node.ignore({"stash_type"});
  Value* x = node.term(0).value();
  if (x->rank() < 2) fail("It needs a batch and channels.");
  const sym::Int groups = kEachChannel ? x->dim(1) : node.int_attribute("num_groups");
  const Term y(b, b.normalize_groups(x, groups, node.float_attribute("epsilon", 1e-5F)));
  const auto parameter = [&](size_t input) {
    if (kEachChannel || node.opset() >= 21) return per_channel(b, node, input);
    // Before opset 21, the channels of a group share their scale and bias.
    Value* shared = b.repeat_each(b.reshape(node.term(input).value(), {groups}), 0,
                                  floor_div(x->dim(1), groups));
    return Term(b, b.reshape(shared, concatenated({x->dim(1)}, Shape(x->rank() - 2, 1))));
  };
  return (y * parameter(1) + parameter(2)).to(node.input(0)->dtype());
}

Outputs convert_lp_norm(Builder& b, const OnnxNode& node) {
  const Term x = node.term(0);
  const bool is_euclidean = node.int_attribute("p", 2) == 2;
  const Term total(b, b.reduce(Fn::add, (is_euclidean ? x * x : x(Fn::abs)).value(),
                               {to_axis(node.int_attribute("axis", -1), x->rank())}));
  return where(total(Fn::equal, 0), 0, x / (is_euclidean ? total(Fn::sqrt) : total))
      .to(node.input(0)->dtype());
}

Outputs convert_mean_variance_norm(Builder& b, const OnnxNode& node) {
  const Term x = node.term(0);
  const Axes axes =
      to_axes(node.has("axes") ? node.attribute("axes").integers : Axes{0, 2, 3}, x->rank());
  return ((x - Term(b, b.mean(x.value(), axes))) /
          (Term(b, b.variance(x.value(), axes, 0))(Fn::sqrt) + 1e-9))
      .to(node.input(0)->dtype());
}

Outputs convert_local_response_norm(Builder& b, const OnnxNode& node) {
  const Term x = node.term(0);
  const int64_t size = node.int_attribute("size");
  if (x->rank() < 3) fail("It needs a batch, channels and spatial axes.");
  // The channels are pooled as if they were the one spatial axis.
  Value* squares =
      b.transpose(b.reshape((x * x).value(),
                            {x->dim(0), x->dim(1), sym::product(axes(x->shape(), 2, x->rank()))}),
                  {0, 2, 1});
  const Term total(
      b, b.reshape(
             b.transpose(sum_pool(b, squares, {{size, 1, 1, (size - 1) / 2, size / 2}}), {0, 2, 1}),
             x->shape()));
  const Term base = total * (node.float_attribute("alpha", 1e-4F) / static_cast<double>(size)) +
                    node.float_attribute("bias", 1);
  return (x / base(Fn::pow, node.float_attribute("beta", 0.75))).to(node.input(0)->dtype());
}

Outputs convert_hardmax(Builder& b, const OnnxNode& node) {
  const auto [begin, end] = softmax_axes(node);
  const Shape& shape = node.input(0)->shape();
  Value* x = b.reshape(
      node.input(0),
      concatenated(concatenated(axes(shape, 0, begin), {sym::product(axes(shape, begin, end))}),
                   axes(shape, end, std::ssize(shape))));
  return b.reshape(
      b.cast(b.apply(Fn::equal, {b.positions(x->shape(), begin), arg_extreme(b, x, begin, true)}),
             x->dtype()),
      shape);
}

}  // namespace

Converters normalization_converters() {
  return {
      {"BatchNormalization", convert_batch_norm},
      {"GroupNormalization", convert_group_norm<false>},
      {"Hardmax", convert_hardmax},
      {"InstanceNormalization", convert_group_norm<true>},
      {"LRN", convert_local_response_norm},
      {"LayerNormalization", convert_norm<true>},
      {"LogSoftmax", convert_log_softmax},
      {"LpNormalization", convert_lp_norm},
      {"MeanVarianceNormalization", convert_mean_variance_norm},
      {"RMSNormalization", convert_norm<false>},
      {"SimplifiedLayerNormalization", convert_norm<false>},
      {"Softmax", convert_softmax},
  };
}

}  // namespace anyshape::onnx
