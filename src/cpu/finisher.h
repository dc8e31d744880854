#pragma once

#include <array>
#include <optional>

#include "cpu/matrix.h"
#include "cpu/right_side.h"
#include "cpu/tile_program.h"

namespace anyshape::cpu {

/// The first steps after a matmul, as far as they are those of a Finish.
class Finisher {
 public:
  /// Room for the offsets of a task's rows.
  using Rows = std::array<std::array<int64_t, kTaskRows>, 4>;

  Finisher(const Node& matmul, const KernelContext& context);

  /// What those steps give.
  const Value* value() const { return value_; }
  /// Whether they write the job's result. If not, they leave theirs in place of the sums.
  bool is_complete() const { return is_complete_; }
  /// For a product whose first row and column are these.
  void attach(const Frame& frame, int64_t row, int64_t column, Rows& rows, Product& product) const;

 private:
  /// Where a vector or a scalar lies.
  struct Place {
    size_t buffer;
    Slot offset;
  };

  const Value* value_;
  bool finishes_ = false;
  bool is_complete_ = false;
  bool adds_ = false;
  bool converts_ = false;
  std::optional<Place> offsets_;
  std::optional<Place> column_scales_;
  std::optional<LeftMatrix> row_scales_;
  std::optional<Place> bias_;
  std::optional<LeftMatrix> read_;  // The addend, or else an operand of later steps.
  std::optional<Place> least_;
  std::optional<Place> most_;
  std::optional<LeftMatrix> result_;
};

/// Runs the steps that follow a matmul on `count` rows of sums from `row` on, and stores them.
void run_epilogue(const TileProgram& epilogue, const Access& result, const Block& whole,
                  int64_t row, int64_t count, int64_t column, const Tile& sums, std::byte* scratch);

}  // namespace anyshape::cpu
