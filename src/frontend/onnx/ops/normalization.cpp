#include "frontend/onnx/node.h"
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

}  // namespace

Converters normalization_converters() {
  return {
      {"LayerNormalization", convert_norm<true>},
      {"LogSoftmax", convert_log_softmax},
      {"RMSNormalization", convert_norm<false>},
      {"Softmax", convert_softmax},
  };
}

}  // namespace anyshape::onnx
