// Turns a failed check into a message in the model's own names.
#pragma once

#include <span>

#include "ir/model.h"

namespace anyshape {

/// For an input whose rank or fixed dims are wrong.
std::string explain_shape(const ModelInput& input, const std::vector<int64_t>& dims);

class Diagnosis {
 public:
  /// The model must outlive this object.
  explicit Diagnosis(const Model& model);

  /// `inputs` are in the model's order. Safe to call from many threads.
  std::string explain(const Graph& graph, const Check& check, const sym::ExprMap<sym::Wide>& values,
                      std::span<const Tensor* const> inputs) const;

 private:
  struct Axis {
    size_t input;
    size_t axis;
  };

  std::vector<Axis> axes_behind(const Graph& graph, const Check& check) const;
  std::string explain_mismatch(const std::vector<Axis>& involved,
                               std::span<const Tensor* const> inputs) const;
  std::string explain_range(const std::vector<Axis>& involved,
                            std::span<const Tensor* const> inputs) const;
  const sym::Int& label(Axis at) const { return model_.inputs[at.input].type.shape[at.axis]; }
  std::string source(Axis at, std::span<const Tensor* const> inputs) const;

  const Model& model_;
  sym::ExprMap<Axis> first_axes_;          // For each label.
  sym::ExprMap<sym::Range> usual_ranges_;  // What the first graph allows each label.
};

}  // namespace anyshape
