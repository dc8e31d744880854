#include "cpu/kernels.h"
#include "cpu/tile_program.h"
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
        float_sort_(dtype_ == DType::f32 ? node.as<ArgSort>() : nullptr),
        loops_(node.input(0)->shape()),
        result_(context.job.result, loops_, context.simd),
        input_(node.input(0), nullptr, context, loops_),
        count_(context.sizes.size(op_.count)) {
    loops_.merge(1);
    loops_.bind(context.sizes);
    const sym::Int row = padded_bound(loops_.column_count());
    reserve_for_each_thread(row * kOwnBytes + input_.scratch_bytes(sym::max(row, kArea)),
                            context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t length = loops_.columns(frame);
    const int64_t rows = loops_.outer_count(frame) * loops_.rows(frame);
    const int64_t share = ceil_div(rows, 4 * threads());
    const int64_t most = kArea / padded(length);
    // A transposed input is read 16 rows at a time.
    const int64_t height = most >= 16 ? most / 16 * 16 : std::max<int64_t>(most, 1);
    run_tasks(frame, ceil_div(rows, share), static_cast<double>(rows * length),
              [&](int64_t task, std::byte* scratch) {
                for_each_block(
                    {frame, loops_, {}, 0, length}, task * share,
                    std::min(share, rows - task * share), 0, height,
                    [&](const Block& block, int64_t /*done*/) { run_block(block, scratch); });
              });
  }

 private:
  static constexpr int64_t kArea = 2 * kTileElements;
  static constexpr int64_t kElementBytes = 8;  // Of the widest type.
  /// For each element of a row: the row itself or a shortlist of it, and what find() needs.
  static constexpr int64_t kOwnBytes = kElementBytes + Positions::kScratchBytes;

  void run_block(const Block& block, std::byte* scratch) const {
    const int64_t length = block.columns;
    const Tile x = length > 0 ? input_.run(block, scratch + padded(length) * kOwnBytes) : Tile();
    const Loops::Cursor at = block.locate(result_.stream());
    std::byte* spare = scratch + padded(length) * kElementBytes;
    for (int64_t row = 0; row < block.rows; ++row) {
      const std::span result(
          reinterpret_cast<int64_t*>(result_.address(block.frame, at.offset + row * at.row_stride)),
          block.frame[count_]);
      if (x.is_splat) {
        simd_.copy(size_of(dtype_))({scratch}, {x.row(row), 0, 0}, 1, length);
        op_.find(dtype_, result, scratch, length, spare);
      } else if (float_sort_ == nullptr ||
                 !find_first(result, x.row<float>(row), length, scratch, spare)) {
        op_.find(dtype_, result, x.row(row), length, spare);
      }
    }
  }

  /// Finds the first few of a sort without sorting the row, or returns false.
  bool find_first(std::span<int64_t> result, const float* x, int64_t length, std::byte* list,
                  std::byte* spare) const {
    if (result.size() == 1 && float_sort_->descending) {
      result[0] = simd_.find_greatest(x, length);
      return true;
    }
    auto* positions = reinterpret_cast<int32_t*>(list);
    const int64_t count =
        simd_.shortlist(positions, x, length, std::ssize(result), float_sort_->descending);
    if (count == 0) return false;
    auto* values = reinterpret_cast<float*>(positions + length);
    for (int64_t i = 0; i < count; ++i) values[i] = x[positions[i]];
    op_.find(dtype_, result, reinterpret_cast<std::byte*>(values), count, spare);
    for (int64_t& position : result) position = positions[position];
    return true;
  }

  const Simd& simd_;
  const Positions& op_;
  DType dtype_;
  const ArgSort* float_sort_;  // The op, if it sorts float32.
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
