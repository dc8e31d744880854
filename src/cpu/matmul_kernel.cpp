#include <algorithm>

#include "base/error.h"
#include "cpu/kernels.h"
#include "cpu/matrix.h"
#include "cpu/tile_program.h"
#include "ir/ops/matmul.h"

namespace anyshape::cpu {
namespace {

// A task computes up to kMaxRows by kColumns of the result. Its rows of the left side stay in the
// second-level cache from task to task, while panels stream past them kMaxDepth at a time.
constexpr int64_t kColumns = 64;
constexpr int64_t kMaxRows = 258;
constexpr int64_t kMaxDepth = 576;
constexpr int64_t kMaxRuns = 64;
constexpr int64_t kLeftElements = 112 << 10;

constexpr int64_t kSumBytes = kMaxRows * kColumns * sizeof(float);
constexpr int64_t kPanelBytes = kMaxDepth * kColumns * sizeof(float);

class MatMulKernel final : public ThreadedKernel {
 public:
  MatMulKernel(const Node& matmul, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        simd_(context.simd),
        loops_(matmul.output()->shape()),
        result_(context.job.result, loops_),
        left_(context.job.layout_of(matmul.input(0)), matmul.input(0)->rank() - 1, context.sizes),
        depth_(context.sizes.size(matmul.input(0)->dim(-1))),
        epilogue_(context.job.body->outputs()[0], matmul.output(), context, loops_) {
    const Layout& right = context.job.layout_of(matmul.input(1));
    const bool is_packed = matmul.as<Linear>() != nullptr;
    if (epilogue_.needs_whole_rows() || (is_packed && !right.is_dense()))
      fail("No CPU kernel runs this matmul.");
    weights_ = right.buffer;
    if (!is_packed) right_.emplace(right, context.sizes, simd_, loops_);
    loops_.merge(1);
    if (right_) loops_.hold_still_along_rows(right_->stream());
    sharers_ = context.sizes.size(right_ ? loops_.count_still({right_->stream()})
                                         : loops_.count_still({}));
    loops_.bind(context.sizes);
    reserve_for_each_thread(kSumBytes + kPanelBytes + epilogue_.scratch_bytes(kTileElements),
                            context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t outer = loops_.outer_count(frame) / frame[sharers_];
    const int64_t rows = loops_.rows(frame) * frame[sharers_];
    const int64_t columns = loops_.columns(frame);
    const int64_t across = ceil_div(columns, kColumns);
    const int64_t height = choose_height(rows, left_.run_length(frame), outer * across);
    const int64_t down = ceil_div(rows, height);
    // With few rows, the time goes into reading the right side.
    const double cost = static_cast<double>(outer * (rows + 2 * Product::kRows) * columns) *
                        static_cast<double>(frame[depth_] + 16) / 32;
    run_tasks(frame, outer * down * across, cost, [&](int64_t task, std::byte* scratch) {
      const int64_t row = task / across % down * height;
      const int64_t column = task % across * kColumns;
      const int64_t first = task / across / down * rows + row;
      Block block = Block::at(frame, loops_, first, column, std::min(kColumns, columns - column));
      block.rows = std::min(height, rows - row);
      multiply(block, first, column, scratch);
      finish(block, first, column, scratch);
    });
  }

 private:
  int64_t choose_height(int64_t rows, int64_t depth, int64_t other_tasks) const {
    constexpr int64_t kFewestRows = 8 * Product::kRows;
    const int64_t most =
        std::clamp(kLeftElements / std::max<int64_t>(depth, 1) / Product::kRows * Product::kRows,
                   kFewestRows, kMaxRows);
    // Rows are split further only when there are too few columns to keep every thread busy.
    const int64_t wanted = threads() > 1 ? ceil_div(2 * int64_t{threads()}, other_tasks) : 1;
    return round_up(ceil_div(rows, std::max(ceil_div(rows, most), wanted)), Product::kRows);
  }

  void multiply(const Block& block, int64_t flat_row, int64_t column, std::byte* scratch) const {
    const int64_t depth = block.frame[depth_];
    Product product{};
    product.rows = block.rows;
    product.columns = block.columns;
    product.c = reinterpret_cast<float*>(scratch);
    product.c_row_stride = kColumns;
    std::array<int64_t, kMaxRows> row_offsets;
    left_.select_rows(block.frame, flat_row, row_offsets.data(), product);
    std::array<int64_t, kMaxRuns> runs;
    for (int64_t first = 0, part = 0; first == 0 || first < depth;
         first += std::max<int64_t>(part, 1)) {
      part = left_.select_depth(block.frame, first, kMaxDepth, runs, product);
      product.accumulate = first > 0;
      if (right_) {
        auto* panels = reinterpret_cast<float*>(scratch + kSumBytes);
        right_->pack(block, first, part, column, block.columns, panels);
        product.panels = panels;
        product.panel_stride = part * kMaxLanes;
      } else {
        const auto* weights = reinterpret_cast<const float*>(block.frame.buffers[weights_]);
        const int64_t next_column =
            column + kColumns < loops_.columns(block.frame) ? column + kColumns : 0;
        product.panels = weights + column * depth + first * kMaxLanes;
        product.panel_stride = depth * kMaxLanes;
        product.next_panels = first + part < depth ? product.panels + part * kMaxLanes
                                                   : weights + next_column * depth;
      }
      simd_.multiply(product);
    }
  }

  void finish(const Block& whole, int64_t row, int64_t column, std::byte* scratch) const {
    const Tile sums{scratch, kColumns * sizeof(float)};
    std::byte* rest = scratch + kSumBytes + kPanelBytes;
    const int64_t height = kTileElements / padded(whole.columns);
    for_each_block(whole, row, whole.rows, column, height, [&](const Block& block, int64_t done) {
      const Tile given{sums.row(done), sums.row_stride};
      result_.store(block, epilogue_.run(block, rest, given, result_.in_place(block)),
                    block.columns);
    });
  }

  const Simd& simd_;
  Loops loops_;
  Access result_;
  LeftMatrix left_;
  std::optional<RightMatrix> right_;  // Unless it is packed already, in the buffer `weights_`.
  size_t weights_;
  Slot depth_;
  Slot sharers_{};  // Outer positions in a row with one right side. Their rows count as one run.
  TileProgram epilogue_;
};

}  // namespace

std::unique_ptr<Kernel> make_matmul_kernel(const Node& matmul, const KernelContext& context,
                                           ThreadPool& pool) {
  return std::make_unique<MatMulKernel>(matmul, context, pool);
}

}  // namespace anyshape::cpu
