#pragma once

#include <random>

#include "runtime/executable.h"

namespace anyshape::cli {

using Feed = std::vector<std::optional<Tensor>>;

/// Makes up calls that an engine accepts: sizes that pass its checks, ids that its tables hold,
/// masks with some padding, and normal floats.
class Sampler {
 public:
  /// Dims in `ranges` are drawn evenly from them. The others are kept small.
  Sampler(const Executable& executable, std::map<std::string, Bounds> ranges, uint64_t seed);
  /// With `plan`, calls pass the checks of that plan, whose graph must have all the model's inputs.
  Sampler(const Executable& executable, std::map<std::string, Bounds> ranges, uint64_t seed,
          std::optional<size_t> plan);

  Feed next();

  /// Such as "batch=2 seq=17", for the feed that next() gave last.
  std::string describe_sizes() const;
  /// The operations in that feed's matmuls, where their sizes do not come from data.
  double matmul_flops() const;

 private:
  struct Dim {
    sym::Int label;
    int64_t min;
    int64_t max;
    bool has_range;
    int64_t size = 0;
  };

  void add_dim(const sym::Int& label, const std::map<std::string, Bounds>& ranges);
  void find_tables(const Graph& graph);
  void draw_sizes(double budget);
  /// For an input that is a size, its value.
  std::vector<int64_t> shape_of(const ModelInput& input) const;
  bool passes_checks();
  Tensor fill(const ModelInput& input);

  const Executable& executable_;
  const Plan& plan_;
  const sym::Facts& facts_;  // Gives the range of each dim.
  std::mt19937_64 random_;
  std::vector<Dim> dims_;
  std::map<std::string, int64_t> table_sizes_;  // For each input that holds ids.
  Plan::Workspace workspace_;
};

}  // namespace anyshape::cli
