#pragma once

#include "frontend/torch/program.h"

namespace anyshape::torch {

/// Why a node cannot be compiled.
struct Objection {
  size_t node;
  bool is_failure;  // Its converter took it and then failed, rather than declining it.
  std::string message;
};

/// Tries each node by itself, on operands of the recorded types, so that a partitioner knows which
/// to leave out.
std::vector<Objection> survey(const Program& program);

}  // namespace anyshape::torch
