// The part of a matmul that depends on how its right side is stored.
#pragma once

#include "cpu/matrix.h"
#include "cpu/tile_steps.h"

namespace anyshape::cpu {

/// A task computes up to this much of a matmul's result.
constexpr int64_t kTaskRows = 258;
constexpr int64_t kTaskColumns = 64;

class RightSide {
 public:
  /// Panels stream past the rows, this many steps of the depth at a time.
  static constexpr int64_t kMaxSteps = 576;
  static constexpr int64_t kMaxRuns = 64;
  static constexpr int64_t kScratchBytes = kMaxSteps * kTaskRows * sizeof(float);

  virtual ~RightSide() = default;

  /// Those of the loops along which it changes.
  virtual std::vector<Loops::Stream> streams() const { return {}; }
  /// `product` has its rows, columns and result. `column` is its first. `after` is what the thread
  /// will multiply by next, if that is not the following columns.
  virtual void multiply(const Block& block, const LeftMatrix& left, int64_t column, Product product,
                        const Upcoming& after, std::byte* scratch) const = 0;
};

std::unique_ptr<RightSide> make_right_side(const Node& matmul, const KernelContext& context,
                                           Loops& loops);

}  // namespace anyshape::cpu
