// Reading a tensor between its elements.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace anyshape {

/// One of the elements that a sample draws on.
struct Tap {
  Value* position;  // A whole number, as a float. It may lie outside the axis.
  Value* weight;
};

/// The 2 taps of linear interpolation at float positions.
std::vector<Tap> linear_taps(Builder& b, Value* at);
/// The 4 taps of cubic convolution with the coefficient `a`.
std::vector<Tap> cubic_taps(Builder& b, Value* at, double a);
/// The taps [taps, samples] of either filter, stretched by 1 / `scale` so that shrinking an axis
/// skips no element. With no `cubic_a` it is the linear one. The weights are not normalized.
Tap stretched_taps(Builder& b, Value* at, Value* scale, std::optional<double> cubic_a);

/// Replaces an axis with the weighted sum of the taps, which are vectors. The edge repeats outward.
Value* resample(Builder& b, Value* x, int64_t axis, const std::vector<Tap>& taps);
/// The same for taps [taps, samples], whose number need not be fixed.
Value* resample_stacked(Builder& b, Value* x, int64_t axis, const Tap& taps);
/// Reads x [batch, spatial..., channels] with taps [batch, positions...] for each spatial axis.
/// Outside it there are zeros.
Value* sample(Builder& b, Value* x, const std::vector<std::vector<Tap>>& taps);
/// The int64 index for a float position, moved into [0, size).
Value* clamped_index(Builder& b, Value* position, const sym::Int& size);

struct GridSampling {
  enum class Filter : uint8_t { linear, nearest, cubic };
  enum class Outside : uint8_t { zeros, border, reflection };
  Filter filter;
  Outside outside;
  bool align_corners;
};

/// Samples x [batch, channels, spatial...] at `grid` [batch, positions..., coordinates], whose
/// coordinates lie in [-1, 1] and start with that of the last axis.
Value* grid_sample(Builder& b, Value* x, Value* grid, GridSampling how);

}  // namespace anyshape
