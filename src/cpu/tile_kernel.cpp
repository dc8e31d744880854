#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/tile_program.h"
#include "ir/ops/rows.h"

namespace anyshape::cpu {
namespace {

/// The first node that reduces rows, or null.
const Node* find_reduction(const Graph& body) {
  for (const auto& node : body.nodes()) {
    if (node->as<Reduce>() != nullptr) return node.get();
  }
  return nullptr;
}

class TileKernel final : public ThreadedKernel {
 public:
  TileKernel(const Node* reduction, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        pool_(pool),
        loops_(
            (reduction != nullptr ? reduction->input(0) : context.job.body->outputs()[0])->shape()),
        result_(context.job.result, loops_, context.simd),
        program_(context.job.body->outputs()[0], nullptr, context, loops_) {
    const bool whole_rows = program_.needs_whole_rows();
    stores_one_column_ = whole_rows && context.job.result.type.shape.back().is(1);
    if (reduction != nullptr) loops_.end_at(reduction->as<Reduce>()->axis);
    loops_.merge(whole_rows ? 1 : 0);
    loops_.bind(context.sizes);
    is_strided_ = loops_.count_strided() > 0;
    most_elements_ =
        program_.passes() + loops_.count_strided() <= 1 ? kLargeTileElements : kTileElements;
    const sym::Int capacity =
        sym::max(most_elements_, whole_rows ? padded_bound(loops_.column_count()) : 0);
    reserve_for_each_thread(program_.scratch_bytes(capacity), context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t column_axis = choose_column_axis(frame);
    const int64_t columns = loops_.dim(frame, column_axis);
    int64_t all_rows = 1;
    for (int64_t axis = 0; axis < column_axis; ++axis) all_rows *= loops_.dim(frame, axis);
    const double elements = static_cast<double>(all_rows) * static_cast<double>(padded(columns));
    const int64_t tasks = threads() * kTasksPerThread;
    const auto area = static_cast<int64_t>(
        std::clamp<double>(elements / static_cast<double>(tasks), kTileElements, most_elements_));

    const Loops::Plane plane{choose_row_axis(frame, column_axis), column_axis};
    const int64_t rows = loops_.dim(frame, plane.row_axis);
    const int64_t width = choose_width(area, rows, columns);
    const int64_t height = choose_height(area / padded(width), rows);
    const int64_t across = std::max<int64_t>(ceil_div(columns, width), 1);
    const int64_t down = ceil_div(rows, height);
    const int64_t tiles = all_rows / rows * down * across;
    const int64_t share = ceil_div(tiles, tasks);
    const double cost = program_.cost() * elements + kRowCost * static_cast<double>(all_rows);
    run_tasks(frame, ceil_div(tiles, share), cost, [&](int64_t task, std::byte* scratch) {
      for (int64_t tile = task * share; tile < std::min(tiles, (task + 1) * share); ++tile) {
        const int64_t row = tile / across % down * height;
        const int64_t column = tile % across * width;
        const Block block{frame,
                          loops_,
                          loops_.position(frame, tile / across / down, row, column, plane),
                          std::min(height, rows - row),
                          std::min(width, columns - column),
                          tiles == 1 ? &pool_ : nullptr};
        result_.store(block, program_.run(block, scratch, {}, result_.in_place(block)),
                      stores_one_column_ ? 1 : block.columns);
      }
    });
  }

 private:
  static constexpr int64_t kTasksPerThread = 4;
  static constexpr double kRowCost = 4;  // Cycles, however short it is.

  /// The last axis, unless that has size 1 in this call.
  int64_t choose_column_axis(const Frame& frame) const {
    int64_t axis = loops_.rank() - 1;
    while (!program_.needs_whole_rows() && axis > 1 && loops_.dim(frame, axis) == 1 &&
           loops_.stride(frame, result_.stream(), axis - 1) == 1)
      --axis;
    return axis;
  }

  /// The axis before the columns, unless another suits a transpose or fills the tiles much better.
  int64_t choose_row_axis(const Frame& frame, int64_t column_axis) const {
    const int64_t columns = loops_.dim(frame, column_axis);
    // Short rows of the result would be scattered over memory.
    const bool may_transpose = is_strided_ && columns >= kMaxLanes;
    int64_t best = (may_transpose ? loops_.find_transposed(frame, column_axis) : std::nullopt)
                       .value_or(column_axis - 1);
    const int64_t enough = kTileElements / 8 / padded(columns);
    for (int64_t axis = best - 1; axis >= 0 && loops_.dim(frame, best) < enough; --axis) {
      if (loops_.dim(frame, axis) > loops_.dim(frame, best)) best = axis;
    }
    return best;
  }

  int64_t choose_width(int64_t area, int64_t rows, int64_t columns) const {
    if (program_.needs_whole_rows()) return std::max<int64_t>(columns, 1);
    // A narrow tile of a transposed operand uses each cache line that it loads for several rows.
    constexpr int64_t kStep = 64;
    const int64_t wanted_rows = is_strided_ ? std::min<int64_t>(rows, 64) : 1;
    return std::min(columns, std::max(area / wanted_rows / kStep * kStep, kStep));
  }

  /// Transposes work on 16 rows at a time, and chains on 4.
  static int64_t choose_height(int64_t most, int64_t rows) {
    if (rows <= most) return rows;
    const int64_t step = most >= 16 ? 16 : (most >= 4 ? 4 : 1);
    return std::max<int64_t>(most / step * step, 1);
  }

  ThreadPool& pool_;
  Loops loops_;
  Access result_;
  TileProgram program_;
  bool stores_one_column_;
  bool is_strided_;
  int64_t most_elements_;  // In a tile, unless one row has more.
};

}  // namespace

std::unique_ptr<Kernel> make_tile_kernel(const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<TileKernel>(find_reduction(*context.job.body), context, pool);
}

}  // namespace anyshape::cpu
