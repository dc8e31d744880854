#include "cpu/kernels.h"
#include "ir/ops/positions.h"

namespace anyshape::cpu {
namespace {

class PositionsKernel final : public ThreadedKernel {
 public:
  PositionsKernel(const Node& node, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        simd_(context.simd),
        op_(dynamic_cast<const Positions&>(node.op())),
        dtype_(node.input(0)->dtype()),
        loops_(node.input(0)->shape()),
        result_(context.job.result, loops_),
        input_(context.job.layout_of(node.input(0)), loops_),
        count_(context.sizes.size(op_.count)) {
    loops_.merge(1);
    loops_.bind(context.sizes);
    reserve_for_each_thread(
        padded_bound(loops_.column_count()) * (2 * kElementBytes + Positions::kScratchBytes),
        context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t length = loops_.columns(frame);
    const int64_t rows = loops_.outer_count(frame) * loops_.rows(frame);
    const int64_t share = ceil_div(rows, 4 * threads());
    const int64_t row_bytes = padded(length) * kElementBytes;
    run_tasks(frame, ceil_div(rows, share), 4 * static_cast<double>(rows * length),
              [&](int64_t task, std::byte* scratch) {
                for (int64_t row = task * share; row < std::min(rows, (task + 1) * share); ++row) {
                  const Block block{
                      frame, loops_,
                      loops_.position(frame, row / loops_.rows(frame), row % loops_.rows(frame), 0),
                      1, length};
                  const Tile x = length > 0 ? widen(block, input_.load(block, {scratch}, simd_),
                                                    size_of(dtype_), scratch + row_bytes)
                                            : Tile();
                  auto* result = reinterpret_cast<int64_t*>(
                      result_.address(frame, block.locate(result_.stream()).offset));
                  op_.find(dtype_, {result, static_cast<size_t>(frame[count_])}, x.data, length,
                           scratch + 2 * row_bytes);
                }
              });
  }

 private:
  static constexpr int64_t kElementBytes = 8;  // Of the widest type.

  const Simd& simd_;
  const Positions& op_;
  DType dtype_;
  Loops loops_;
  Access result_;
  Access input_;
  Slot count_;
};

}  // namespace

std::unique_ptr<Kernel> make_positions_kernel(const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<PositionsKernel>(*context.job.body->outputs()[0]->node(), context, pool);
}

}  // namespace anyshape::cpu
