#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/tile_program.h"
#include "ir/ops/rows.h"

namespace anyshape::cpu {
namespace {

/// The result's shape, unless the region reduces rows that are longer than that.
Shape domain_of(const Graph& body) {
  for (const auto& node : body.nodes()) {
    if (node->as<Reduce>() != nullptr) return node->input(0)->shape();
  }
  return body.outputs()[0]->shape();
}

class TileKernel final : public ThreadedKernel {
 public:
  TileKernel(const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        loops_(domain_of(*context.job.body)),
        result_(context.job.result, loops_),
        program_(context.job.body->outputs()[0], nullptr, context, loops_) {
    const bool whole_rows = program_.needs_whole_rows();
    stores_one_column_ = whole_rows && context.job.result.type.shape.back().is(1);
    loops_.merge(whole_rows ? 1 : 0);
    loops_.bind(context.sizes);
    // A narrow tile of a transposed operand uses each cache line that it loads for several rows.
    constexpr int64_t kStridedColumns = 64;
    max_columns_ =
        whole_rows ? INT64_MAX : (loops_.has_strided_columns() ? kStridedColumns : kTileElements);
    const sym::Int capacity =
        sym::max(kTileElements, whole_rows ? padded_bound(loops_.column_count()) : 0);
    reserve_for_each_thread(program_.scratch_bytes(capacity), context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t rows = loops_.rows(frame);
    const int64_t columns = loops_.columns(frame);
    const int64_t width = std::clamp<int64_t>(columns, 1, max_columns_);
    const int64_t height = std::max<int64_t>(kTileElements / padded(width), 1);
    const int64_t across = std::max<int64_t>(ceil_div(columns, width), 1);
    const int64_t down = ceil_div(rows, height);
    const int64_t tiles = loops_.outer_count(frame) * down * across;

    constexpr int64_t kTasksPerThread = 4;
    const int64_t tiles_per_task = ceil_div(tiles, threads() * kTasksPerThread);
    const double cost = program_.cost() * static_cast<double>(tiles) *
                        static_cast<double>(std::min(rows, height) * padded(width));
    run_tasks(frame, ceil_div(tiles, tiles_per_task), cost, [&](int64_t task, std::byte* scratch) {
      for (int64_t tile = task * tiles_per_task;
           tile < std::min(tiles, (task + 1) * tiles_per_task); ++tile) {
        const int64_t row = tile / across % down * height;
        const int64_t column = tile % across * width;
        const Block block{frame, loops_, loops_.position(frame, tile / across / down, row, column),
                          std::min(height, rows - row), std::min(width, columns - column)};
        result_.store(block, program_.run(block, scratch, {}, result_.in_place(block)),
                      stores_one_column_ ? 1 : block.columns);
      }
    });
  }

 private:
  Loops loops_;
  Access result_;
  TileProgram program_;
  bool stores_one_column_;
  int64_t max_columns_;
};

}  // namespace

std::unique_ptr<Kernel> make_tile_kernel(const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<TileKernel>(context, pool);
}

}  // namespace anyshape::cpu
