#include <algorithm>

#include "base/error.h"
#include "cpu/finisher.h"
#include "cpu/kernels.h"
#include "cpu/right_side.h"
#include "cpu/tile_program.h"
#include "ir/ops/matmul.h"

namespace anyshape::cpu {
namespace {

// A task's rows of the left side stay in the second-level cache from task to task.
constexpr int64_t kLeftBytes = 448 << 10;
constexpr int64_t kSumBytes = kTaskRows * kTaskColumns * sizeof(float);

class MatMulKernel final : public ThreadedKernel {
 public:
  MatMulKernel(const Node& matmul, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),

        loops_(matmul.output()->shape()),
        result_(context.job.result, loops_, context.simd),
        left_(context.job.layout_of(matmul.input(0)), matmul.input(0)->rank() - 1, context.sizes),
        right_(make_right_side(matmul, context, loops_)),
        depth_(context.sizes.size(count_terms(matmul))),
        finisher_(matmul, context),
        epilogue_(context.job.body->outputs()[0], finisher_.value(), context, loops_) {
    if (const std::optional<Layout>& next = context.job.next_weights) {
      const Shape& shape = next->type.shape;
      next_ = {next->buffer, shape[0].constant().value(),
               sym::product(axes(shape, 1, std::ssize(shape))).constant().value() *
                   size_of(next->type.dtype)};
    }
    if (epilogue_.needs_whole_rows()) fail("No CPU kernel runs this matmul.");
    loops_.merge(1);
    for (const Loops::Stream stream : right_->streams()) loops_.hold_still_along_rows(stream);
    sharers_ = context.sizes.size(loops_.count_still(right_->streams()));
    loops_.bind(context.sizes);
    reserve_for_each_thread(
        kSumBytes + RightSide::kScratchBytes + epilogue_.scratch_bytes(kTileElements),
        context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t outer = loops_.outer_count(frame) / frame[sharers_];
    const int64_t rows = loops_.rows(frame) * frame[sharers_];
    const int64_t columns = loops_.columns(frame);
    const int64_t across = ceil_div(columns, kTaskColumns);
    const int64_t height = choose_height(rows, left_.run_length(frame) * left_.element_size(),
                                         std::min(columns, frame[depth_]), outer * across);
    const int64_t down = ceil_div(rows, height);
    // With few rows, the time goes into reading the right side.
    const double cost = static_cast<double>(outer * (rows + 2 * Product::kRows) * columns) *
                        static_cast<double>(left_.depth(frame) + 16) / 32;
    run_tasks(frame, outer * down * across, cost, [&](int64_t task, std::byte* scratch) {
      const int64_t row = task / across % down * height;
      const int64_t column = task % across * kTaskColumns;
      const int64_t first = task / across / down * rows + row;
      Block block =
          Block::at(frame, loops_, first, column, std::min(kTaskColumns, columns - column));
      block.rows = std::min(height, rows - row);
      multiply(block, first, column, find_upcoming(frame, task, outer * down * across, down == 1),
               scratch);
      if (finisher_.is_complete()) return;
      run_epilogue(epilogue_, result_, block, first, block.rows, column,
                   {scratch, kTaskColumns * sizeof(float)},
                   scratch + kSumBytes + RightSide::kScratchBytes);
    });
  }

 private:
  int64_t choose_height(int64_t rows, int64_t row_bytes, int64_t width, int64_t other_tasks) const {
    constexpr int64_t kFewestRows = 8 * Product::kRows;
    const int64_t most =
        std::clamp(kLeftBytes / std::max<int64_t>(row_bytes, 1) / Product::kRows * Product::kRows,
                   kFewestRows, kTaskRows);
    // Rows are split further only when there are too few columns to keep every thread busy.
    const int64_t wanted = threads() > 1 ? ceil_div(2 * int64_t{threads()}, other_tasks) : 1;
    const int64_t down = std::max(ceil_div(rows, most), wanted);
    // A thread that keeps its rows from layer to layer needs nothing from the others' caches, but
    // reads all the weights.
    if (rows / threads() >= std::max<int64_t>(6 * Product::kRows, width / 10))
      return ceil_div(rows, round_up(down, threads()));
    return round_up(ceil_div(rows, down), Product::kRows);
  }

  /// A thread's last task fetches the weights for its first task in the next layer.
  Upcoming find_upcoming(const Frame& frame, int64_t task, int64_t count,
                         bool splits_columns) const {
    const int64_t share = task * threads() / count;
    if (!next_ || (task + 1) * threads() / count == share) return {};
    constexpr int64_t kPanels = kTaskColumns / kMaxLanes;
    const int64_t first =
        !splits_columns ? 0
                        : ceil_div(ceil_div(next_->panels, kPanels) * share, threads()) * kPanels;
    const int64_t start = std::min(first, next_->panels) * next_->panel_bytes;
    const std::byte* data = frame.buffers[next_->buffer] + start;
    // The kernels in between often run on one thread.
    constexpr int64_t kMostFetched = 512 << 10;
    const int64_t bytes = next_->panels * next_->panel_bytes;
    ThreadPool::fetch_while_idle(
        {data, static_cast<size_t>(std::min({kMostFetched, bytes / threads(), bytes - start}))});
    return {data, next_->panel_bytes};
  }

  void multiply(const Block& block, int64_t flat_row, int64_t column, const Upcoming& after,
                std::byte* scratch) const {
    Product product{.rows = block.rows,
                    .columns = block.columns,
                    .c = reinterpret_cast<float*>(scratch),
                    .c_row_stride = kTaskColumns};
    std::array<int64_t, kTaskRows> row_offsets;
    left_.list_rows(block.frame, flat_row, std::span(row_offsets).first(block.rows));
    product.a_rows = row_offsets.data();
    Finisher::Rows finished_rows;
    finisher_.attach(block.frame, flat_row, column, finished_rows, product);
    right_->multiply(block, left_, column, product, after, scratch + kSumBytes);
  }

  struct NextWeights {
    size_t buffer;
    int64_t panels;
    int64_t panel_bytes;
  };

  Loops loops_;
  Access result_;
  LeftMatrix left_;
  std::unique_ptr<RightSide> right_;
  Slot sharers_{};  // Outer positions in a row with one right side. Their rows count as one run.
  Slot depth_;
  Finisher finisher_;
  TileProgram epilogue_;
  std::optional<NextWeights> next_;
};

}  // namespace

std::unique_ptr<Kernel> make_matmul_kernel(const Node& matmul, const KernelContext& context,
                                           ThreadPool& pool) {
  return std::make_unique<MatMulKernel>(matmul, context, pool);
}

}  // namespace anyshape::cpu
