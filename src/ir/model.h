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
  /// The label of an int64 scalar that is a size. It is known on entry, like the sizes of axes.
  std::optional<sym::Int> size_label = {};
  /// Whether it is carried from call to call, starting from its default. Such inputs come last, and
  /// as many outputs at the end are their next values.
  bool is_state = false;
};

/// What a front end makes, and what an engine file holds.
struct Model {
  std::vector<ModelInput> inputs;
  std::vector<std::string> output_names;
  /// A call runs the first graph whose assumptions hold, and that has an input for each tensor
  /// given. The last graphs assume only which way each fork goes.
  std::vector<Graph> graphs;
  /// How Python maps a call's arguments and results to the inputs and outputs, as JSON. May be
  /// empty.
  std::string signature;
  /// What compiling found out that the graphs do not show, for the report.
  std::string notes;

  size_t state_count() const;
  /// It shares only the elements of large constants.
  Model clone() const;
};

/// Throws Error unless each graph has the inputs and outputs of the model.
void verify(const Model& model);

}  // namespace anyshape
