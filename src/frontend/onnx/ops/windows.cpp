#include "frontend/onnx/ops/windows.h"

#include "frontend/onnx/registry.h"
#include "ir/compose/forks.h"
#include "ir/compose/resample.h"
#include "ir/compose/windows.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

enum AutoPad : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

AutoPad auto_pad(const OnnxNode& node) {
  return static_cast<AutoPad>(
      node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

Shape spatial_of(const Value* x) {
  if (x->rank() < 3) fail("It needs a batch, channels and spatial axes.");
  return axes(x->shape(), 2, x->rank());
}

/// The odd cell goes at the end for SAME_UPPER, and else at the start.
void share_padding(Window& window, const Int& total, AutoPad mode) {
  window.before = mode == kSameUpper ? floor_div(total, 2) : total - floor_div(total, 2);
  window.after = total - window.before;
}

/// With the padding that is spelled out.
Windows read_windows(const OnnxNode& node, const Shape& sizes) {
  const int64_t count = std::ssize(sizes);
  const Shape strides = node.ints("strides", count, 1);
  const Shape dilations = node.ints("dilations", count, 1);
  const Shape pads = node.ints("pads", 2 * count, 0);
  const bool keeps_partial = node.int_attribute("ceil_mode", 0) != 0 && auto_pad(node) == kExplicit;
  Windows windows;
  for (int64_t i = 0; i < count; ++i) {
    if (strides[i]->value < 1) fail("Its strides must be positive.");
    windows.push_back(
        {sizes[i], strides[i], dilations[i], pads[i], pads[count + i], keeps_partial});
  }
  return windows;
}

Windows sliding_windows(const OnnxNode& node, const Value* x, const Shape& sizes) {
  const Shape spatial = spatial_of(x);
  if (spatial.size() != sizes.size())
    fail("Its window has {} axes, and its input has {} spatial ones.", sizes.size(),
         spatial.size());
  Windows windows = read_windows(node, sizes);
  for (size_t i = 0; auto_pad(node) >= kSameUpper && i < sizes.size(); ++i) {
    Window& window = windows[i];
    share_padding(window,
                  max((ceil_div(spatial[i], window.stride) - 1) * window.stride + window.extent() -
                          spatial[i],
                      0),
                  auto_pad(node));
  }
  return windows;
}

Windows pooling_windows(const OnnxNode& node) {
  return sliding_windows(node, node.input(0), to_shape(node.attribute("kernel_shape").integers));
}

/// Constant sizes where the node gives them, which weights that are inputs may lack.
Value* with_declared_sizes(Builder& b, const OnnxNode& node, Value* weights) {
  const Shape sizes = spatial_of(weights);
  const Shape declared =
      node.has("kernel_shape") ? node.ints("kernel_shape", std::ssize(sizes), 0) : sizes;
  for (size_t i = 0; i < sizes.size(); ++i)
    b.require(sizes[i] == declared[i], "declares a kernel of {}, but has weights of {}",
              {declared[i], sizes[i]});
  return b.reshape(weights, b.dims(weights));
}

Value* add_bias(Builder& b, Value* y, Value* bias) {
  return bias == nullptr
             ? y
             : b.apply(Fn::add, {y, b.reshape(b.cast(bias, y->dtype()),
                                              concatenated({y->dim(1)}, Shape(y->rank() - 2, 1)))});
}

Outputs convert_conv(Builder& b, const OnnxNode& node) {
  return b.cast(convolve_as(b, node, b.widen(node.input(0)), node.input(1), node.optional_input(2)),
                node.input(0)->dtype());
}

Outputs convert_conv_transpose(Builder& b, const OnnxNode& node) {
  Value* weights = with_declared_sizes(b, node, node.input(1));
  const Shape spatial = spatial_of(node.input(0));
  const int64_t count = std::ssize(spatial);
  if (weights->rank() != count + 2) fail("It needs weights of its input's rank.");
  Windows windows = read_windows(node, spatial_of(weights));
  const Shape extra = node.ints("output_padding", count, 0);
  const Shape wanted =
      node.has("output_shape") ? to_shape(node.attribute("output_shape").integers) : Shape();
  if (!wanted.empty() && std::ssize(wanted) < count)
    fail("Its output_shape needs a size for each spatial axis.");
  for (int64_t i = 0; i < count; ++i) {
    Window& window = windows[i];
    if (!wanted.empty() || auto_pad(node) >= kSameUpper) {
      const Int total = (spatial[i] - 1) * window.stride + window.extent() + extra[i] -
                        (wanted.empty() ? spatial[i] * window.stride : wanted.end()[i - count]);
      share_padding(window, max(total, 0), auto_pad(node));
      window.after = window.after + min(total, 0);
    }
    window.after = window.after - extra[i];
  }
  Value* y = convolve_transposed(b, b.widen(node.input(0)), weights, windows,
                                 node.int_attribute("group", 1));
  return b.cast(add_bias(b, y, node.optional_input(2)), node.input(0)->dtype());
}

Outputs convert_max_pool(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const bool is_column_major = node.int_attribute("storage_order", 0) != 0;
  Value* y = max_pool(b, x, pooling_windows(node));
  if (!node.has_output(1)) return y;
  const Shape spatial = spatial_of(x);
  Value* within = max_pool_positions(b, x, pooling_windows(node));
  if (is_column_major) {
    const Axes forward = all_axes(std::ssize(spatial));
    Value* turned = b.transpose(
        b.reshape(b.iota(sym::product(spatial)), Shape(spatial.rbegin(), spatial.rend())),
        Axes(forward.rbegin(), forward.rend()));
    within = b.take(b.reshape(turned, {sym::product(spatial)}), within, 0);
  }
  const Term plane(b, b.reshape(b.iota(x->dim(0) * x->dim(1)),
                                concatenated({x->dim(0), x->dim(1)}, Shape(spatial.size(), 1))));
  return std::vector{y, (plane * Term(b, b.size(sym::product(spatial))) + Term(b, within)).value()};
}

Outputs convert_max_unpool(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const Shape spatial = spatial_of(x);
  const Windows windows = read_windows(node, node.ints("kernel_shape", std::ssize(spatial), 1));
  Shape shape = axes(x->shape(), 0, 2);
  for (size_t i = 0; i < spatial.size(); ++i)
    shape.push_back((spatial[i] - 1) * windows[i].stride + windows[i].extent() - windows[i].before -
                    windows[i].after);
  const Shape flat{sym::product(x->shape())};
  Value* y = b.reshape(
      b.put_along(b.filled({sym::product(shape)}, 0, x->dtype()), b.reshape(node.input(1), flat),
                  b.reshape(x, flat), 0, Scatter::kReplace, false),
      shape);
  if (node.optional_input(2) == nullptr) return y;
  const Shape wanted = b.sizes_of(b.reshape(node.input(2), {x->rank()}));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    b.require(wanted[axis] >= shape[axis], "cannot fit {} elements into {}",
              {shape[axis], wanted[axis]});
  return b.scatter(b.filled(wanted, 0, x->dtype()), y, index_range(0, x->rank()), {},
                   Scatter::kReplace);
}

Outputs convert_average_pool(Builder& b, const OnnxNode& node) {
  return average_pool(b, node.input(0), pooling_windows(node),
                      node.int_attribute("count_include_pad", 0) != 0);
}

template <bool kIsGlobal>
Outputs convert_lp_pool(Builder& b, const OnnxNode& node) {
  const auto p = static_cast<double>(node.int_attribute("p", 2));
  Value* powers = node.term(0)(Fn::abs)(Fn::pow, p).value();
  Value* total = kIsGlobal ? b.reduce(Fn::add, powers, axes_between(2, powers->rank()))
                           : sum_pool(b, powers, pooling_windows(node));
  return Term(b, total)(Fn::pow, 1 / p).to(node.input(0)->dtype());
}

template <Fn kFn>
Outputs convert_global_pool(Builder& b, const OnnxNode& node) {
  const Axes spatial = axes_between(2, node.input(0)->rank());
  return kFn == Fn::add ? b.mean(node.input(0), spatial) : b.reduce(kFn, node.input(0), spatial);
}

/// The length of Col2Im's image_shape, which any of its other lists may tell.
int64_t count_image_axes(Builder& b, const OnnxNode& node) {
  constexpr int64_t kMostIfUntold = 4;
  for (const std::string_view name : {"strides", "dilations", "pads"}) {
    if (node.has(name)) return std::ssize(node.attribute(name).integers) / (name == "pads" ? 2 : 1);
  }
  for (const size_t input : {1, 2}) {
    if (const auto length = sym::product(b.dims(node.input(input))).constant()) return *length;
  }
  return fork_on_length(b, sym::product(node.input(1)->shape()), 1, kMostIfUntold);
}

Outputs convert_col2im(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const int64_t count = count_image_axes(b, node);
  const Shape spatial = b.sizes_of(b.reshape(node.input(1), {count}));
  const Shape sizes = b.sizes_of(b.reshape(node.input(2), {count}));
  if (x->rank() != 3) fail("It needs 3 axes.");
  const Windows windows = read_windows(node, sizes);
  Shape positions;
  for (int64_t i = 0; i < count; ++i) positions.push_back(count_windows(b, windows[i], spatial[i]));
  x = b.move_axis(b.reshape(x, {x->dim(0), floor_div(x->dim(1), sym::product(sizes)),
                                sym::product(sizes), x->dim(2)}),
                  1, 3);
  return overlap_add(
      b,
      b.reshape(b.transpose(x, {0, 2, 1, 3}), concatenated(concatenated({x->dim(0)}, positions),
                                                           concatenated(sizes, {x->dim(3)}))),
      windows, spatial);
}

Outputs convert_grid_sample(Builder& b, const OnnxNode& node) {
  const size_t filter = node.opset() < 20 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                          : node.choice("mode", {"linear", "nearest", "cubic"});
  const size_t outside = node.choice("padding_mode", {"zeros", "border", "reflection"});
  return grid_sample(
      b, node.input(0), node.input(1),
      {static_cast<GridSampling::Filter>(filter), static_cast<GridSampling::Outside>(outside),
       node.int_attribute("align_corners", 0) != 0});
}

}  // namespace

Value* convolve_as(Builder& b, const OnnxNode& node, Value* x, Value* weights, Value* bias) {
  weights = with_declared_sizes(b, node, weights);
  return add_bias(b,
                  convolve(b, x, weights, sliding_windows(node, x, spatial_of(weights)),
                           node.int_attribute("group", 1)),
                  bias);
}

Converters window_converters() {
  return {
      {"AveragePool", convert_average_pool},
      {"Col2Im", convert_col2im},
      {"Conv", convert_conv},
      {"ConvTranspose", convert_conv_transpose},
      {"GlobalAveragePool", convert_global_pool<Fn::add>},
      {"GlobalLpPool", convert_lp_pool<true>},
      {"GlobalMaxPool", convert_global_pool<Fn::max>},
      {"GridSample", convert_grid_sample},
      {"LpPool", convert_lp_pool<false>},
      {"MaxPool", convert_max_pool},
      {"MaxUnpool", convert_max_unpool},
  };
}

}  // namespace anyshape::onnx
