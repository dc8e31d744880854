// The activations that RNN, GRU and LSTM name in their attributes.
#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

struct GateActivation {
  Term (*formula)(const Term& x, double alpha, double beta);
  double alpha;
  double beta;

  Term operator()(const Term& x) const { return formula(x, alpha, beta); }
};

/// Those of each direction in turn. `usual` are the ones of a direction if the node names none.
std::vector<GateActivation> gate_activations(const OnnxNode& node,
                                             std::span<const std::string_view> usual,
                                             int64_t directions);

}  // namespace anyshape::onnx
