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
        loops_(root.input(0)->shape()),
        result_(context.job.result, loops_),
        program_(root.input(0), nullptr, context, loops_) {
    loops_.move_to_rows(reduce_.axis);
    loops_.merge(2);
    loops_.bind(context.sizes);
    reserve_for_each_thread(2 * kStripBytes + program_.scratch_bytes(kTileElements), context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t rows = loops_.rows(frame);
    const int64_t columns = loops_.columns(frame);
    const int64_t strips = ceil_div(columns, kStripColumns);
    const int64_t tasks = loops_.outer_count(frame) * strips;
    const double cost =
        program_.cost() * static_cast<double>(loops_.outer_count(frame) * rows * columns);
    run_tasks(frame, tasks, cost, [&](int64_t task, std::byte* scratch) {
      const int64_t column = task % strips * kStripColumns;
      Block block{frame, loops_, loops_.position(frame, task / strips, 0, column), 0,
                  std::min(kStripColumns, columns - column)};
      const int64_t height = kTileElements / padded(block.columns);
      const Tile total = identity(scratch, block.columns);
      for (int64_t first = 0; first < rows; first += kRowsPerPart) {
        const Tile part = identity(scratch + kStripBytes, block.columns);
        const int64_t end = std::min(rows, first + kRowsPerPart);
        for (int64_t row = first; row < end; row += height) {
          loops_.move(block.position, row, column);
          block.rows = std::min(height, end - row);
          fold_into(part, program_.run(block, scratch + 2 * kStripBytes), block.rows,
                    block.columns);
        }
        fold_into(total, part, 1, block.columns);
      }
      block.rows = 1;
      result_.store(block, total, block.columns);
    });
  }

 private:
  static constexpr int64_t kStripColumns = 512;
  static constexpr int64_t kStripBytes = kStripColumns * sizeof(double);
  /// Summing in two levels keeps the rounding error of a long column small.
  static constexpr int64_t kRowsPerPart = 256;

  Tile identity(std::byte* memory, int64_t columns) const {
    reduce_.fold(dtype_, memory, nullptr, 0, 0);
    copy_row(memory, memory, 0, columns, size_of(dtype_));
    return {memory};
  }

  /// `total` has a row stride of 0, so each row of `x` in turn lands on it.
  void fold_into(const Tile& total, const Tile& x, int64_t rows, int64_t columns) const {
    const std::array operands{total, x};
    combine_.apply(total, operands.data(), rows, columns);
  }

  const Reduce& reduce_;
  DType dtype_;
  TileMap combine_;
  Loops loops_;
  Access result_;
  TileProgram program_;
};

}  // namespace

std::unique_ptr<Kernel> make_column_kernel(const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<ColumnKernel>(*context.job.body->outputs()[0]->node(), context, pool);
}

}  // namespace anyshape::cpu
