#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace anyshape {

/// The sizes that an axis may have. Every call is checked against `min` and `max`.
struct Bounds {
  int64_t min = 0;
  std::optional<int64_t> opt = {};  ///< The usual size. It never changes an answer.
  std::optional<int64_t> max = {};
};

struct CompileOptions {
  /// Bounds for every input axis that the model gives this name.
  std::map<std::string, Bounds> dims = {};
  /// Bounds for each axis of the input of this name.
  std::map<std::string, std::vector<Bounds>> inputs = {};
  std::string precision = "fp32";
  std::string device = "cpu";
  /// By default, the cores that affinity, the container's quota and OMP_NUM_THREADS allow.
  std::optional<int> threads = {};
  /// Runs on the threads of the OpenMP runtime that the process has loaded, if it has one. Use it
  /// when calls alternate with a library such as PyTorch, so that two sets of threads do not
  /// compete.
  bool use_openmp = false;
};

}  // namespace anyshape
