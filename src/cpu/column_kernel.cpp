#include <algorithm>

#include "base/strided.h"
#include "cpu/kernels.h"
#include "cpu/tile_program.h"
#include "ir/ops/rows.h"

namespace anyshape::cpu {
namespace {

/// The reduced axis becomes the rows, which are folded into one, a strip of columns at a time.
class ColumnKernel final : public ThreadedKernel {
 public:
  ColumnKernel(const Node& root, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        reduce_(*root.as<Reduce>()),
        dtype_(root.output()->dtype()),
        combine_(reduce_.fn, dtype_, context.simd),
        fold_(dtype_ == DType::f32 ? context.simd.fold_columns(reduce_.fn) : nullptr),
        loops_(root.input(0)->shape()),
        result_(context.job.result, loops_, context.simd),
        program_(root.input(0), nullptr, context, loops_) {
    loops_.move_to_rows(reduce_.axis);
    loops_.merge(2);
    loops_.bind(context.sizes);
    area_ = program_.passes() + loops_.count_strided() == 0 ? kLargeTileElements : kTileElements;
    reserve_for_each_thread(2 * kStripBytes + program_.scratch_bytes(area_), context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t rows = loops_.rows(frame);
    const int64_t columns = loops_.columns(frame);
    const int64_t outer = loops_.outer_count(frame);
    // Wide strips read memory in long runs, but each thread needs some.
    const int64_t width = std::clamp<int64_t>(
        round_up(ceil_div(columns, ceil_div(2 * threads(), outer)), kLeastColumns), kLeastColumns,
        area_ / kLeastRows);
    const int64_t strips = ceil_div(columns, width);
    const double cost = program_.cost() * static_cast<double>(outer * rows * columns);
    const int64_t share = ceil_div(outer * strips, 4 * threads());
    run_tasks(frame, ceil_div(outer * strips, share), cost, [&](int64_t task, std::byte* scratch) {
      for (int64_t strip = task * share; strip < std::min(outer * strips, (task + 1) * share);
           ++strip) {
        const int64_t column = strip % strips * width;
        fold_strip({frame, loops_, loops_.position(frame, strip / strips, 0, column), 0,
                    std::min(width, columns - column)},
                   column, scratch);
      }
    });
  }

 private:
  static constexpr int64_t kLeastColumns = 128;
  static constexpr int64_t kLeastRows = 4;
  static constexpr int64_t kStripBytes = kLargeTileElements / kLeastRows * sizeof(double);
  /// Summing in two levels keeps the rounding error of a long column small.
  static constexpr int64_t kRowsPerPart = 256;

  void fold_strip(Block block, int64_t column, std::byte* scratch) const {
    const int64_t rows = loops_.rows(block.frame);
    const int64_t height = area_ / padded(block.columns);
    const Tile total = identity(scratch, block.columns);
    for (int64_t first = 0; first < rows; first += kRowsPerPart) {
      const Tile part = first == 0 ? total : identity(scratch + kStripBytes, block.columns);
      const int64_t end = std::min(rows, first + kRowsPerPart);
      for (int64_t row = first; row < end; row += height) {
        loops_.move(block.position, row, column);
        block.rows = std::min(height, end - row);
        fold_into(part, program_.run(block, scratch + 2 * kStripBytes), block.rows, block.columns);
      }
      if (first > 0) fold_into(total, part, 1, block.columns);
    }
    block.rows = 1;
    result_.store(block, total, block.columns);
  }

  Tile identity(std::byte* memory, int64_t columns) const {
    reduce_.fold(dtype_, memory, nullptr, 0, 0);
    copy_row(memory, memory, 0, columns, size_of(dtype_));
    return {memory};
  }

  /// `total` has a row stride of 0, so each row of `x` in turn lands on it.
  void fold_into(const Tile& total, const Tile& x, int64_t rows, int64_t columns) const {
    if (fold_ != nullptr && !x.is_splat) return fold_(total, &x, rows, columns);
    const std::array operands{total, x};
    combine_.apply(total, operands.data(), rows, columns);
  }

  const Reduce& reduce_;
  DType dtype_;
  TileMap combine_;
  Simd::Map fold_;
  Loops loops_;
  Access result_;
  TileProgram program_;
  int64_t area_;  // Of a tile.
};

}  // namespace

std::unique_ptr<Kernel> make_column_kernel(const KernelContext& context, ThreadPool& pool) {
  const Node& root = *context.job.body->outputs()[0]->node();
  if (folds_rows(root)) return make_tile_kernel(context, pool);
  return std::make_unique<ColumnKernel>(root, context, pool);
}

}  // namespace anyshape::cpu
