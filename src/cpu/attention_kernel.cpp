#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/matrix.h"
#include "cpu/tile_program.h"

namespace anyshape::cpu {
namespace {

constexpr int64_t kMaxRows = 8 * Product::kRows;
constexpr int64_t kFloatSize = sizeof(float);

/// The loops run over the scores: heads outside, queries as rows and keys as columns. A task packs
/// the keys and values of one head, then takes a few queries at a time from scores to result. So
/// memory grows with the number of keys, and not with its square.
class AttentionKernel final : public ThreadedKernel {
 public:
  AttentionKernel(const Node& first, const Node& second, const KernelContext& context,
                  ThreadPool& pool)
      : ThreadedKernel(pool),
        simd_(context.simd),
        loops_(first.output()->shape()),
        result_(context.job.result, loops_),
        queries_(context.job.layout_of(first.input(0)), first.input(0)->rank() - 1, context.sizes),
        keys_(context.job.layout_of(first.input(1)), context.sizes, loops_),
        values_(context.job.layout_of(second.input(1)), context.sizes, loops_),
        depth_(context.sizes.size(first.input(0)->dim(-1))),
        width_(context.sizes.size(second.output()->dim(-1))),
        weigh_(second.input(0), first.output(), context, loops_) {
    loops_.merge(1);
    loops_.hold_still_along_rows(keys_.stream());
    loops_.hold_still_along_rows(values_.stream());
    loops_.bind(context.sizes);

    const sym::Int keys = padded_bound(loops_.column_count());
    const sym::Int width = padded_bound(second.output()->dim(-1));
    const sym::Int scores = sym::max(kTileElements, keys * Product::kRows);
    const sym::Int floats =
        keys * first.input(0)->dim(-1) + keys * width + kMaxRows * width + scores;
    reserve_for_each_thread(floats * kFloatSize + weigh_.scratch_bytes(scores), context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t heads = loops_.outer_count(frame);
    const int64_t rows = loops_.rows(frame);
    // Each part of a head packs it again, so heads are split only when there are few.
    const int64_t parts = threads() > 1 ? ceil_div(4 * int64_t{threads()}, heads) : 1;
    const int64_t rows_per_task = round_up(ceil_div(rows, parts), kMaxRows);
    const int64_t down = ceil_div(rows, rows_per_task);
    const double cost = static_cast<double>(heads * (rows + kMaxRows)) *
                        static_cast<double>(padded(loops_.columns(frame))) *
                        (1 + static_cast<double>(frame[depth_] + frame[width_]) / 32);
    run_tasks(frame, heads * down, cost, [&](int64_t task, std::byte* scratch) {
      const int64_t row = task % down * rows_per_task;
      attend(frame, task / down, row, std::min(rows, row + rows_per_task), scratch);
    });
  }

 private:
  void attend(const Frame& frame, int64_t head, int64_t first_row, int64_t end_row,
              std::byte* scratch) const {
    const int64_t keys = loops_.columns(frame);
    const int64_t depth = frame[depth_];
    const int64_t width = frame[width_];
    const int64_t height = std::clamp(
        kTileElements / padded(keys) / Product::kRows * Product::kRows, Product::kRows, kMaxRows);

    auto* key_panels = reinterpret_cast<float*>(scratch);
    float* value_panels = key_panels + padded(keys) * depth;
    float* sums = value_panels + keys * padded(width);
    float* scores = sums + height * padded(width);
    auto* rest = reinterpret_cast<std::byte*>(scores + height * padded(keys));

    Block block{frame, loops_, loops_.position(frame, head, 0, 0), 0, keys};
    keys_.pack(block, 0, depth, 0, keys, key_panels);
    values_.pack(block, 0, keys, 0, width, value_panels);
    std::array<int64_t, kMaxRows> row_offsets{};
    Product score{0,      keys,        depth, nullptr, nullptr, 0, key_panels, depth * kMaxLanes,
                  scores, padded(keys)};
    queries_.select_depth(frame, 0, score);
    for (int64_t row = first_row; row < end_row; row += height) {
      loops_.move(block.position, row, 0);
      score.rows = block.rows = std::min(height, end_row - row);
      queries_.select_rows(frame, head * loops_.rows(frame) + row, row_offsets.data(), score);
      simd_.multiply(score);
      const Tile weights = weigh_.run(
          block, rest, {reinterpret_cast<std::byte*>(scores), padded(keys) * kFloatSize});
      for (int64_t i = 0; i < block.rows; ++i) row_offsets[i] = i * weights.row_stride / kFloatSize;
      simd_.multiply({block.rows, width, keys, weights.row<float>(0), row_offsets.data(),
                      weights.is_splat ? 0 : 1, value_panels, keys * kMaxLanes, sums,
                      padded(width)});
      result_.store(block, {reinterpret_cast<std::byte*>(sums), padded(width) * kFloatSize}, width);
    }
  }

  const Simd& simd_;
  Loops loops_;
  Access result_;
  LeftMatrix queries_;
  RightMatrix keys_;
  RightMatrix values_;
  Slot depth_;
  Slot width_;
  TileProgram weigh_;
};

}  // namespace

std::unique_ptr<Kernel> make_attention_kernel(const Node& first, const KernelContext& context,
                                              ThreadPool& pool) {
  return std::make_unique<AttentionKernel>(first, *context.job.body->outputs()[0]->node(), context,
                                           pool);
}

}  // namespace anyshape::cpu
