#pragma once

#include <unordered_map>

#include "cpu/tile_steps.h"

namespace anyshape::cpu {

/// Computes one value of a region a tile at a time, as a short list of vector operations. What lies
/// between them stays in the first-level cache.
class TileProgram {
 public:
  /// The kernel supplies the tiles of `given`, such as a matmul's result. It may be null.
  TileProgram(const Value* result, const Value* given, const KernelContext& context, Loops& loops);

  bool needs_whole_rows() const { return needs_whole_rows_; }
  /// How often it writes or reads again a whole tile. A row's sum takes only a splat.
  int64_t passes() const { return passes_; }
  /// A guess at the cycles for each element.
  double cost() const { return 0.1 * static_cast<double>(steps_.size() + 1); }

  /// For blocks of up to `capacity` elements, with their rows padded. It is a multiple of
  /// kMaxLanes.
  sym::Int scratch_bytes(const sym::Int& capacity) const;

  /// The result lies in `direct` if that has data and suits it, else in `scratch` or an operand.
  Tile run(const Block& block, std::byte* scratch, const Tile& given = {},
           const Tile& direct = {}) const;

 private:
  struct Step {
    TileStep::Run run;
    std::vector<size_t> operands;  // Steps at first, and then their registers.
    size_t result = 0;
  };

  size_t compile(const Value* value, const KernelContext& context, Loops& loops,
                 std::unordered_map<const Value*, size_t>& done);
  void assign_registers();
  int64_t header_bytes() const;

  const Value* given_;
  std::vector<Step> steps_;  // The first stands for the given value.
  size_t register_count_ = 1;
  size_t most_operands_ = 0;
  int64_t element_size_ = sizeof(float);  // The largest.
  int64_t passes_ = 0;
  bool needs_whole_rows_ = false;
};

}  // namespace anyshape::cpu
