#include "cpu/kernels.h"
#include "cpu/tile_program.h"
#include "ir/ops/positions.h"

namespace anyshape::cpu {
namespace {

class PositionsKernel final : public ThreadedKernel {
 public:
  PositionsKernel(const Node& node, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),

        op_(dynamic_cast<const Positions&>(node.op())),
        dtype_(node.input(0)->dtype()),
        loops_(node.input(0)->shape()),
        result_(context.job.result, loops_),
        input_(node.input(0), nullptr, context, loops_),
        count_(context.sizes.size(op_.count)) {
    loops_.merge(1);
    loops_.bind(context.sizes);
    reserve_for_each_thread(
        padded_bound(loops_.column_count()) * (kElementBytes + Positions::kScratchBytes) +
            input_.scratch_bytes(padded_bound(loops_.column_count())),
        context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t length = loops_.columns(frame);
    const int64_t rows = loops_.outer_count(frame) * loops_.rows(frame);
    const int64_t share = ceil_div(rows, 4 * threads());
    const int64_t row_bytes = padded(length) * kElementBytes;
    const int64_t own_bytes = row_bytes + padded(length) * Positions::kScratchBytes;
    run_tasks(frame, ceil_div(rows, share), 4 * static_cast<double>(rows * length),
              [&](int64_t task, std::byte* scratch) {
                for (int64_t row = task * share; row < std::min(rows, (task + 1) * share); ++row) {
                  const Block block{
                      frame, loops_,
                      loops_.position(frame, row / loops_.rows(frame), row % loops_.rows(frame), 0),
                      1, length};
                  const Tile x = length > 0 ? widen(block, input_.run(block, scratch + own_bytes),
                                                    size_of(dtype_), scratch)
                                            : Tile();
                  auto* result = reinterpret_cast<int64_t*>(
                      result_.address(frame, block.locate(result_.stream()).offset));
                  op_.find(dtype_, {result, static_cast<size_t>(frame[count_])}, x.data, length,
                           scratch + row_bytes);
                }
              });
  }

 private:
  static constexpr int64_t kElementBytes = 8;  // Of the widest type.

  const Positions& op_;
  DType dtype_;
  Loops loops_;
  Access result_;
  TileProgram input_;
  Slot count_;
};

}  // namespace

std::unique_ptr<Kernel> make_positions_kernel(const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<PositionsKernel>(*context.job.body->outputs()[0]->node(), context, pool);
}

}  // namespace anyshape::cpu
