// Operators that sample images where their other inputs say.

#include "frontend/onnx/ops/expect.h"
#include "frontend/onnx/ops/region_pooling.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/resample.h"
#include "ir/compose/windows.h"
#include "ir/index_map.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

/// The number of spatial axes that an affine grid has, which its inputs give only as sizes.
int64_t grid_rank(Builder& b, const Value* theta, const Value* sizes) {
  b.require(sizes->dim(0) == theta->dim(1) + 2, "has {} sizes for a transform of {} axes",
            {sizes->dim(0), theta->dim(1)});
  const std::optional<bool> is_flat = b.fork(theta->dim(1) == 2);
  if (!is_flat) fail("The rank of its result depends on data.");
  return *is_flat ? 2 : 3;
}

Outputs convert_affine_grid(Builder& b, const OnnxNode& node) {
  Value* theta = expect_rank(node.term(0).value(), 3, "transforms");
  const int64_t rank = grid_rank(b, theta, expect_rank(node.input(1), 1, "sizes"));
  const Shape sizes = b.sizes_of(expect_shape(b, node.input(1), {rank + 2}, "sizes"));
  for (const Int& size : sizes) b.require(size >= 0, "cannot make an axis of size {}", {size});
  theta = expect_shape(b, theta, {sizes[0], rank, rank + 1}, "transforms");
  const Shape shape = concatenated(concatenated({sizes[0]}, axes(sizes, 2, rank + 2)), {rank});
  const auto column = [&](int64_t i) {
    return Term(b, b.view(theta, shape, {index_symbol(0), index_symbol(rank + 1), i}));
  };
  const bool aligns_corners = node.int_attribute("align_corners", 0) != 0;
  Term grid = column(rank);
  for (int64_t axis = 1; axis <= rank; ++axis) {
    const Term at = Term(b, b.iota(shape[axis])).to(theta->dtype());
    const Term span(b, b.size(aligns_corners ? max(shape[axis] - 1, 1) : shape[axis], at->dtype()));
    // As in ONNX Runtime, the only point between aligned corners lies at 1.
    const Term from_end(b, b.flip(at.value(), 0));
    const Term coordinate = 1 - (aligns_corners ? 2 * from_end : 2 * from_end + 1) / span;
    grid = grid +
           column(rank - axis) * Term(b, b.view(coordinate.value(), shape, {index_symbol(axis)}));
  }
  return grid.to(node.input(0)->dtype());
}

Windows deformed_windows(Builder& b, const OnnxNode& node, const Value* weights) {
  const int64_t rank = weights->rank() - 2;
  const Shape given = axes(weights->shape(), 2, rank + 2);
  const Shape sizes = node.has("kernel_shape") ? node.ints("kernel_shape", rank, 0) : given;
  const Shape strides = node.ints("strides", rank, 1);
  const Shape dilations = node.ints("dilations", rank, 1);
  const Shape pads = node.ints("pads", 2 * rank, 0);
  Windows windows;
  for (int64_t i = 0; i < rank; ++i) {
    b.require(sizes[i] == given[i], "declares a kernel of {}, but has weights of {}",
              {sizes[i], given[i]});
    windows.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return windows;
}

/// What each tap reads, as [batch * groups, taps..., positions..., channels / groups]. `counts` are
/// the numbers of positions, and the channels of a group share their offsets.
Value* deformed_samples(Builder& b, const OnnxNode& node, const Windows& windows,
                        const Shape& counts, const Int& groups) {
  Value* x = node.term(0).value();
  const int64_t rank = std::ssize(windows);
  Shape taps{x->dim(0) * groups};
  for (const Window& window : windows) taps.push_back(window.size);
  const Shape shape = concatenated(taps, counts);
  const Int maps = groups * sym::product(axes(taps, 1, rank + 1));
  const auto per_tap = [&](size_t input, const Int& each, std::string_view what) {
    Value* given =
        expect_shape(b, node.input(input), concatenated({x->dim(0), maps * each}, counts), what);
    return b.reshape(b.cast(given, x->dtype()), concatenated(concatenated(taps, {each}), counts));
  };
  Value* offsets = per_tap(2, rank, "offsets");
  std::vector<std::vector<Tap>> neighbours;
  for (int64_t i = 0; i < rank; ++i) {
    const auto scaled = [&](int64_t axis, const Int& step, const Int& start) {
      const Term at = Term(b, b.iota(shape[axis])) * Term(b, b.size(step)) + Term(b, b.size(start));
      return Term(b, b.view(at.to(x->dtype()).value(), shape, {index_symbol(axis)}));
    };
    const Term at = scaled(1 + i, windows[i].dilation, 0) +
                    scaled(1 + rank + i, windows[i].stride, -windows[i].before) +
                    Term(b, b.squeeze(b.slice(offsets, rank + 1, i, 1), {rank + 1}));
    neighbours.push_back(linear_taps(b, at.value()));
  }
  Value* images = b.reshape(
      x, concatenated({taps[0], floor_div(x->dim(1), groups)}, axes(x->shape(), 2, rank + 2)));
  Value* samples = sample(b, b.move_axis(images, 1, rank + 1), neighbours);
  if (node.optional_input(4) == nullptr) return samples;
  return b.apply(Fn::mul, {samples, b.move_axis(per_tap(4, 1, "mask"), rank + 1, 2 * rank + 1)});
}

Outputs convert_deform_conv(Builder& b, const OnnxNode& node) {
  const Value* x = node.input(0);
  if (x->rank() < 3) fail("It needs a batch, channels and spatial axes.");
  Value* weights = expect_rank(node.term(1).value(), x->rank(), "weights");
  const Int groups = node.int_attribute("group", 1);
  const Int offset_groups = node.int_attribute("offset_group", 1);
  b.require(groups > 0 && offset_groups > 0, "needs at least one group");
  b.require(mod(weights->dim(0), groups) == 0, "cannot share {} outputs among {} groups",
            {weights->dim(0), groups});
  b.require(mod(x->dim(1), offset_groups) == 0, "cannot share {} channels among {} offset groups",
            {x->dim(1), offset_groups});
  b.require(x->dim(1) == weights->dim(1) * groups,
            "has weights for {} channels, but an input with {}",
            {weights->dim(1) * groups, x->dim(1)});
  const Windows windows = deformed_windows(b, node, weights);
  Shape counts;
  for (const Window& window : windows)
    counts.push_back(count_windows(b, window, x->dim(2 + std::ssize(counts))));

  const Int places = sym::product(counts);
  const Int taps = sym::product(axes(weights->shape(), 2, x->rank()));
  const Int depth = weights->dim(1) * taps;
  Value* samples =
      b.reshape(deformed_samples(b, node, windows, counts, offset_groups),
                {x->dim(0), offset_groups, taps, places, floor_div(x->dim(1), offset_groups)});
  Value* rows =
      b.reshape(b.transpose(samples, {0, 3, 1, 4, 2}), {x->dim(0), places, groups, depth});
  Value* filters = b.reshape(weights, {groups, floor_div(weights->dim(0), groups), depth});
  Value* sums = b.matmul(b.move_axis(rows, 2, 1), b.move_axis(filters, 2, 1));
  Term y(b, b.reshape(b.move_axis(sums, 3, 2), concatenated({x->dim(0), weights->dim(0)}, counts)));
  if (node.optional_input(3) != nullptr) {
    Value* bias = expect_shape(b, node.term(3).value(), {weights->dim(0)}, "bias");
    y = y + Term(b, b.unsqueeze(bias, axes_between(1, x->rank() - 1)));
  }
  return y.to(x->dtype());
}

}  // namespace

Converters vision_converters() {
  return {{"AffineGrid", convert_affine_grid},
          {"DeformConv", convert_deform_conv},
          {"MaxRoiPool", convert_max_roi_pool},
          {"RoiAlign", convert_roi_align}};
}

}  // namespace anyshape::onnx
