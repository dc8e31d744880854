#include "ir/compose/windows.h"

#include "frontend/torch/registry.h"
#include "ir/index_map.h"

namespace anyshape::torch {
namespace {

/// These operators take an input with or without a batch axis.
class Batch {
 public:
  Batch(Builder& b, Value* x, int64_t rank)
      : b_(b), is_added_(x->rank() == rank - 1), input_(is_added_ ? b.unsqueeze(x, {0}) : x) {
    if (input_->rank() != rank)
      fail("It needs an input with {} or {} axes, but got {}.", rank - 1, rank,
           to_string(x->type()));
  }
  Value* input() const { return input_; }
  Value* restore(Value* y) const { return is_added_ ? b_.squeeze(y, {0}) : y; }

 private:
  Builder& b_;
  bool is_added_;
  Value* input_;
};

Windows read_windows(const AtenNode& node, const Shape& sizes, const Shape& default_strides) {
  const int64_t count = std::ssize(sizes);
  const Shape strides = node.sizes_for_each("stride", count, default_strides);
  const Shape dilations = node.sizes_for_each("dilation", count, {1});
  const bool is_named =
      node.has("padding") && node.argument("padding").kind == Argument::Kind::string;
  const Shape padding = is_named ? Shape(count, 0) : node.sizes_for_each("padding", count, {0});
  Windows windows;
  for (int64_t i = 0; i < count; ++i) {
    Window& window = windows.emplace_back(
        Window{sizes[i], strides[i], dilations[i], padding[i], padding[i], node.flag("ceil_mode")});
    if (!is_named || node.string("padding") != "same") continue;
    window.before = floor_div(window.extent() - 1, 2);
    window.after = window.extent() - 1 - window.before;
  }
  return windows;
}

Windows pooling_windows(const AtenNode& node, int64_t count, bool steps_by_size = true) {
  const Shape sizes = node.sizes_for_each("kernel_size", count, {});
  return read_windows(node, sizes, steps_by_size ? sizes : Shape{1});
}

template <bool kTransposed>
Outputs convert_convolution(Builder& b, const AtenNode& node) {
  node.ignore({"benchmark", "deterministic", "cudnn_enabled", "allow_tf32", "output_padding"});
  Value* weights = node.term("weight").value();
  const int64_t spatial = weights->rank() - 2;
  if (spatial < 1) fail("Its weights need at least 3 axes.");
  const Batch batch(b, node.term(0).value(), spatial + 2);
  Windows windows = read_windows(node, axes(weights->shape(), 2, spatial + 2), {1});
  const bool is_transposed = node.flag("transposed", kTransposed);
  for (int64_t i = 0; is_transposed && i < spatial; ++i)
    windows[i].after = windows[i].after - node.sizes_for_each("output_padding", spatial, {0})[i];
  Value* y = (is_transposed ? convolve_transposed : convolve)(b, batch.input(), weights, windows,
                                                              node.size("groups", 1));
  if (node.has("bias"))
    y = b.apply(Fn::add, {y, b.reshape(node.term("bias").value(),
                                       concatenated({y->dim(1)}, Shape(spatial, 1)))});
  return batch.restore(y);
}

template <int kSpatial>
Outputs convert_max_pool(Builder& b, const AtenNode& node) {
  const Batch batch(b, node.term(0).value(), kSpatial + 2);
  const Windows windows = pooling_windows(node, kSpatial);
  Value* values = batch.restore(max_pool(b, batch.input(), windows));
  if (node.result_count() == 1) return values;
  return std::vector{values, batch.restore(max_pool_positions(b, batch.input(), windows))};
}

template <int kSpatial>
Outputs convert_average_pool(Builder& b, const AtenNode& node) {
  const Batch batch(b, node.term(0).value(), kSpatial + 2);
  const Windows windows = pooling_windows(node, kSpatial);
  const bool counts_padding = node.flag("count_include_pad", true);
  if (!node.has("divisor_override"))
    return batch.restore(average_pool(b, batch.input(), windows, counts_padding));
  return Term(b, batch.restore(sum_pool(b, batch.input(), windows))) /
         node.term("divisor_override");
}

template <int kSpatial, Fn kFn>
Outputs convert_adaptive_pool(Builder& b, const AtenNode& node) {
  const Batch batch(b, node.term(0).value(), kSpatial + 2);
  const Shape counts = node.sizes_for_each("output_size", kSpatial, {});
  Value* x = batch.input();
  for (int64_t i = 0; i < kSpatial; ++i) x = adaptive_pool(b, x, 2 + i, counts[i], kFn);
  return batch.restore(x);
}

Outputs convert_im2col(Builder& b, const AtenNode& node) {
  const Batch batch(b, node.self(), 4);
  Value* patches = b.transpose(
      extract_windows(b, batch.input(), pooling_windows(node, 2, false), 0), {0, 5, 3, 4, 1, 2});
  return batch.restore(
      b.reshape(patches, {patches->dim(0), sym::product(axes(patches->shape(), 1, 4)),
                          patches->dim(4) * patches->dim(5)}));
}

Outputs convert_col2im(Builder& b, const AtenNode& node) {
  const Batch batch(b, node.term(0).value(), 3);
  const Windows windows = pooling_windows(node, 2, false);
  const Shape spatial = node.sizes_for_each("output_size", 2, {});
  const Shape counts{count_windows(b, windows[0], spatial[0]),
                     count_windows(b, windows[1], spatial[1])};
  Value* x = batch.input();
  b.require(x->dim(2) == counts[0] * counts[1], "needs {} blocks, but has {}",
            {counts[0] * counts[1], x->dim(2)});
  x = b.reshape(x, {x->dim(0), floor_div(x->dim(1), windows[0].size * windows[1].size),
                    windows[0].size, windows[1].size, counts[0], counts[1]});
  return batch.restore(overlap_add(b, b.transpose(x, {0, 4, 5, 2, 3, 1}), windows, spatial));
}

}  // namespace

Converters window_converters() {
  constexpr std::string_view kIndices = "When the indices are read";
  return {
      {"adaptive_avg_pool1d", convert_adaptive_pool<1, Fn::add>},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d", convert_adaptive_pool<2, Fn::add>},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d", convert_adaptive_pool<3, Fn::add>},
      {"adaptive_max_pool1d", convert_adaptive_pool<1, Fn::max>, Aliases::never, kIndices},
      {"adaptive_max_pool2d", convert_adaptive_pool<2, Fn::max>, Aliases::never, kIndices},
      {"adaptive_max_pool3d", convert_adaptive_pool<3, Fn::max>, Aliases::never, kIndices},
      {"avg_pool1d", convert_average_pool<1>},
      {"avg_pool2d", convert_average_pool<2>},
      {"avg_pool3d", convert_average_pool<3>},
      {"col2im", convert_col2im},
      {"conv1d conv2d conv3d convolution _convolution", convert_convolution<false>},
      {"conv_transpose1d conv_transpose2d conv_transpose3d", convert_convolution<true>},
      {"im2col", convert_im2col},
      {"max_pool1d max_pool1d_with_indices", convert_max_pool<1>},
      {"max_pool2d max_pool2d_with_indices", convert_max_pool<2>},
      {"max_pool3d max_pool3d_with_indices", convert_max_pool<3>},
  };
}

}  // namespace anyshape::torch
