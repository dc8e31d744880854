// What all front ends share: symbols for the inputs, the user's bounds, and the two graphs.
#pragma once

#include <functional>

#include "anyshape/options.h"
#include "ir/builder.h"
#include "ir/model.h"

namespace anyshape {

/// A model as its framework saved it.
class ModelSource {
 public:
  virtual ~ModelSource() = default;

  /// The graphs borrow their weights, and are valid only as long as this object is.
  virtual Model import(const CompileOptions& options) = 0;
};

/// Builds a model's computation from one value for each ModelInput, and returns its outputs. An
/// input that is a size comes as a Size node.
using Convert = std::function<std::vector<Value*>(Builder&, const std::vector<Value*>& inputs)>;

/// Whether axes with one label are always equal, or only nearly always.
enum class Labels : uint8_t { binding, advisory };

/// Builds a graph that assumes what is nearly always so. If it assumed anything, a graph that is
/// right for every call follows it.
std::vector<Graph> import_graphs(const std::vector<ModelInput>& inputs, Labels labels,
                                 const CompileOptions& options, const Convert& convert);

/// The label of an axis that the model gives no name.
sym::Int axis_label(const std::string& input, int64_t axis);

}  // namespace anyshape
