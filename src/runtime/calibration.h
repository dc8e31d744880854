// Runs a model on the user's feeds, to see what its layers get and how far rounding moves it.
#pragma once

#include "anyshape/options.h"
#include "ir/model.h"
#include "quantize/quantize.h"

namespace anyshape {

class Calibration {
 public:
  /// The model is prepared and not yet lowered. All three must outlive this.
  Calibration(const Model& model, const CompileOptions& options, ConstantPool& pool);

  /// Layers inside control flow have none.
  InputRanges find_ranges() const;
  /// The largest relative error of any output over all feeds, against float32.
  double measure(const QuantizeChoices& choices, std::vector<Quantized>* record = nullptr) const;

 private:
  using Outputs = std::vector<Tensor>;

  /// Calls `take` with the number of each feed and its outputs.
  void run(Model model, const std::function<void(size_t, Outputs)>& take) const;

  const Model& model_;
  const CompileOptions& options_;
  ConstantPool& pool_;
  std::vector<Outputs> expected_;
};

}  // namespace anyshape
