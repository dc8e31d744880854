// The matmuls that can be quantized, and what is known about their inputs.
#pragma once

#include <map>

#include "passes/constant_matrix.h"
#include "passes/constant_pool.h"

namespace anyshape {

/// A float32 matmul by a constant matrix.
struct Layer {
  /// Nothing for one that is too small to gain, or whose weights are too large to round, as masks
  /// and infinities are.
  static std::optional<Layer> at(const Node& node, ConstantPool& pool);

  const Node* node;
  ConstantMatrix weights;
  Tensor row_sizes;  // See measure_rows.

  /// The same in each graph of a model.
  std::string name() const;
  Value* left() const { return node->input(0); }
  float largest_weight() const { return row_sizes.data<float>()[weights.depth]; }
  /// If the left side is windows that overlap, each with whole rows of some tensor: that tensor.
  Value* windowed() const;
  /// The tensor whose last axis calibration watches.
  Value* observed() const { return windowed() != nullptr ? windowed() : left(); }
};

/// What calibration saw at each position along the last axis of a layer's observed().
struct InputRange {
  std::vector<float> least;
  std::vector<float> most;
  std::vector<float> squares;
};
/// By the layer's name.
using InputRanges = std::map<std::string, InputRange>;

/// The largest finite float16, and far beyond any trained weight.
constexpr float kLargestWeight = 65504;

}  // namespace anyshape
