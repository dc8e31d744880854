#pragma once

#include "quantize/layers.h"
#include "quantize/precision.h"

namespace anyshape {

struct QuantizeChoices {
  Precision precision = Precision::fp32;
  /// By the name of a layer or a table.
  std::map<std::string, Precision> exceptions = {};
  InputRanges ranges = {};
};

/// What became of a layer or a table.
struct Quantized {
  std::string name;
  Precision precision;
  double weight_error = 0;  // Relative L2.
  bool has_fixed_scale = false;
};

/// Narrows the weights of matmuls and convolutions, and tables of embeddings, and in int16
/// attention too. Everything between them stays float32. Only float32 weights are taken, so a
/// second run finds nothing to do.
struct Quantize {
  static constexpr std::string_view name = "quantize";
  ConstantPool& pool;
  const QuantizeChoices& choices;
  /// If set, it gets each name that it lacks.
  std::vector<Quantized>* record = nullptr;

  bool run(Graph& graph) const;
};

}  // namespace anyshape
