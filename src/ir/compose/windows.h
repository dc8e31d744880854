// Convolution and pooling, for [batch, channels, spatial...] tensors with any number of spatial
// axes.
//
// Inside, channels come last, so that windows are strided views whose rows are contiguous. The
// transposes at both ends cancel from one layer to the next.
#pragma once

#include "ir/builder.h"

namespace anyshape {

/// How a window moves along one spatial axis.
struct Window {
  sym::Int size;
  sym::Int stride = 1;
  sym::Int dilation = 1;
  sym::Int before = 0;  // Padding.
  sym::Int after = 0;
  bool keeps_partial = false;  // Whether a last window may reach past the padding.

  sym::Int extent() const { return (size - 1) * dilation + 1; }
};
using Windows = std::vector<Window>;

/// `weights` are [outputs, channels / groups, sizes...].
Value* convolve(Builder& b, Value* x, Value* weights, const Windows& windows,
                const sym::Int& groups);
/// `weights` are [channels, outputs / groups, sizes...]. Padding crops the result, and may be
/// negative.
Value* convolve_transposed(Builder& b, Value* x, Value* weights, const Windows& windows,
                           const sym::Int& groups);

Value* max_pool(Builder& b, Value* x, const Windows& windows);
/// Where each maximum is, as a row-major position among the spatial axes.
Value* max_pool_positions(Builder& b, Value* x, const Windows& windows);
Value* sum_pool(Builder& b, Value* x, const Windows& windows);
Value* average_pool(Builder& b, Value* x, const Windows& windows, bool counts_padding);

/// Every window of `x`, as [batch, positions..., sizes..., channels].
Value* extract_windows(Builder& b, Value* x, const Windows& windows, double fill);
/// The reverse, which adds up where windows overlap. The result has these spatial sizes.
Value* overlap_add(Builder& b, Value* patches, const Windows& windows, const Shape& spatial);
/// How many positions a window takes along an axis of this size.
sym::Int count_windows(Builder& b, const Window& window, const sym::Int& size);

/// Pools one axis down or up to `count`, with windows as even as they can be. `fn` is max, or add
/// for the mean.
Value* adaptive_pool(Builder& b, Value* x, int64_t axis, const sym::Int& count, Fn fn);

}  // namespace anyshape
