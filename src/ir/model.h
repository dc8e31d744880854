#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace anyshape {

struct ModelInput {
  std::string name;
  /// A symbol here is only the model's label. Each graph gives every axis a symbol of its own.
  Type type;
  std::optional<Tensor> default_value = {};
};

/// What a front end makes, and what an engine file holds.
struct Model {
  std::vector<ModelInput> inputs;
  std::vector<std::string> output_names;
  /// A call runs the first graph whose assumptions hold, and that has an input for each tensor
  /// given. The last graph assumes nothing.
  std::vector<Graph> graphs;
};

/// Throws Error unless each graph has the inputs and outputs of the model.
void verify(const Model& model);

}  // namespace anyshape
