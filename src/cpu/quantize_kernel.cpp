#include "base/error.h"
#include "cpu/kernels.h"
#include "cpu/matrix.h"
#include "cpu/tile_program.h"

namespace anyshape::cpu {
namespace {

constexpr int64_t kMaxRows = 16;
constexpr int64_t kFloatSize = sizeof(float);

/// Reads its input as a matmul would, so the windows of a convolution are never written as floats.
class QuantizeKernel final : public ThreadedKernel {
 public:
  QuantizeKernel(const Node& node, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        simd_(context.simd),
        loops_(node.input(0)->shape()),
        result_(context.job.result, loops_),

        factors_(context.job.layout_of(node.input(1)).buffer) {
    if (!context.job.layout_of(node.input(1)).is_dense() ||
        !context.job.result.strides.back().is(1))
      fail("No CPU kernel quantizes rows with these strides.");
    const Value* x = node.input(0);
    if (x->node() == nullptr) {
      x_.emplace(context.job.layout_of(x), x->rank() - 1, context.sizes);
    } else {
      prologue_.emplace(x, nullptr, context, loops_);
    }
    const QuantizeRows& op = *node.as<QuantizeRows>();
    form_.coding = op.coding();
    form_.zero = static_cast<int32_t>(op.zero);
    form_.block = op.block;
    form_.length = node.input(0)->dim(-1).constant().value();
    form_.words = op.words(form_.length);
    row_bytes_ = round_up(form_.length, std::max(QuantizeRows::kRotated, op.block)) * kFloatSize;
    loops_.merge(1);
    loops_.bind(context.sizes);
    height_ = std::clamp<int64_t>(2 * kTileElements / form_.length, 1, kMaxRows);
    reserve_for_each_thread(
        (kMaxRows + 1) * row_bytes_ +
            (prologue_ ? prologue_->scratch_bytes(height_ * padded(form_.length)) : 0),
        context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t rows = loops_.outer_count(frame) * loops_.rows(frame);
    const int64_t height = ceil_div(rows, 4 * int64_t{threads()});
    const double cost =
        (prologue_ ? 0.5 + prologue_->cost() : 0.5) * static_cast<double>(rows * form_.length);
    run_tasks(frame, ceil_div(rows, height), cost, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task * height;
      for_each_block(
          Block::at(frame, loops_, first, 0, form_.length), first, std::min(height, rows - first),
          0, height_,
          [&](const Block& block, int64_t done) { quantize(block, first + done, scratch); });
    });
  }

 private:
  void quantize(const Block& block, int64_t first, std::byte* scratch) const {
    RowsToQuantize job = form_;
    job.rows = block.rows;
    job.result = result_.in_place(block);
    job.factors = reinterpret_cast<const float*>(block.frame.buffers[factors_]);
    job.scratch = reinterpret_cast<float*>(scratch);
    if (x_) {
      std::array<int64_t, kMaxRows> offsets{};
      const std::span<int64_t> rows = std::span(offsets).first(block.rows);
      x_->list_rows(block.frame, first, rows);
      job.x = x_->load(block.frame, rows, {scratch + row_bytes_, row_bytes_});
    } else if (prologue_) {
      const Tile rows = prologue_->run(block, scratch + (kMaxRows + 1) * row_bytes_);
      job.x = widen(block, rows, kFloatSize, scratch + row_bytes_);
    }
    simd_.quantize_rows(job);
  }

  const Simd& simd_;
  Loops loops_;
  Access result_;
  std::optional<LeftMatrix> x_;
  std::optional<TileProgram> prologue_;
  size_t factors_;
  RowsToQuantize form_{};  // What is the same in every call.
  int64_t row_bytes_;
  int64_t height_;
};

}  // namespace

std::unique_ptr<Kernel> make_quantize_kernel(const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<QuantizeKernel>(*context.job.body->outputs()[0]->node(), context, pool);
}

}  // namespace anyshape::cpu
