#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "anyshape/tensor.h"

namespace anyshape {

/// The sizes that an axis may have. Every call is checked against `min` and `max`.
struct Bounds {
  int64_t min = 0;
  std::optional<int64_t> opt = {};  ///< The usual size. It never changes an answer.
  std::optional<int64_t> max = {};
};

/// The inputs of one typical call.
struct CalibrationFeed {
  std::map<std::string, Tensor> named = {};
  std::vector<Tensor> positional = {};  ///< The first of the engine's inputs, in order.
};

struct CompileOptions {
  /// Bounds for every input axis that the model gives this name.
  std::map<std::string, Bounds> dims = {};
  /// Bounds for each axis of the input of this name.
  std::map<std::string, std::vector<Bounds>> inputs = {};
  /// "fp32", "fp16", "bf16", "int16", "int8" or "int4".
  std::string precision = "fp32";
  /// Calls of any shapes, from which a narrow precision learns the ranges of values.
  std::vector<CalibrationFeed> calibration = {};
  /// Keeps precise whichever layers it takes for each output's relative L2 error on those calls to
  /// stay within this.
  std::optional<double> max_error = {};
  /// A [batch, length] input. Outputs at its zero positions are not read, and come back as 0.
  std::optional<std::string> padding_mask = {};
  std::string device = "cpu";
  /// By default, the cores that affinity, the container's quota and OMP_NUM_THREADS allow.
  std::optional<int> threads = {};
  /// Runs on the threads of the OpenMP runtime that the process has loaded, if it has one. Use it
  /// when calls alternate with a library such as PyTorch, so that two sets of threads do not
  /// compete.
  bool use_openmp = false;
};

}  // namespace anyshape
