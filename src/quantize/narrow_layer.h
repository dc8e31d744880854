#pragma once

#include "ir/builder.h"
#include "ir/ops/quantize_rows.h"
#include "quantize/layers.h"
#include "quantize/panels.h"
#include "quantize/precision.h"

namespace anyshape {

/// A layer with its weights rounded and packed.
class NarrowLayer {
 public:
  /// `sharers` are the layers with the same left side, this among them. `range` may be null.
  NarrowLayer(const Layer& layer, Precision precision, std::span<const Layer> sharers,
              const InputRange* range, ConstantPool& pool);

  double weight_error() const { return *packed_.error.data<float>(); }
  bool has_fixed_scale() const { return coding_ == RowCoding::fixed; }

  /// The layer's result. `layer` is the same one, whose operands may have been replaced since.
  Value* multiply(Builder& b, const Layer& layer) const;

  /// Whether look_up() can read this packing.
  bool has_columns() const { return packing_ != Packing::int4 && !has_fixed_scale(); }
  /// The columns of the weights at these positions, which are in range, along a new last axis.
  Value* look_up(Builder& b, Value* positions) const;

 private:
  Value* quantize(Builder& b, Value* x) const;
  /// The codes of the windows, and for each row 1, or NaN if a window is not finite.
  std::pair<Value*, Value*> quantize_windows(Builder& b, const Layer& layer) const;

  int64_t depth_;
  int64_t columns_;
  Packing packing_;
  std::optional<RowCoding> coding_;
  int32_t zero_ = 0;
  Tensor factors_;
  PackedWeights packed_;
};

}  // namespace anyshape
