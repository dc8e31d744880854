#include <algorithm>
#include <atomic>

#include <cmath>
#include "cpu/finisher.h"
#include "cpu/kernels.h"
#include "cpu/right_side.h"
#include "cpu/tile_program.h"
#include "ir/winograd.h"

namespace anyshape::cpu {
namespace {

using winograd::kPoints;
using winograd::kSide;
using winograd::kStep;

constexpr int64_t kFloatSize = sizeof(float);
constexpr int64_t kMostTiles = 5 * Product::kRows;
/// Points lie an odd number of cache lines apart, so that they do not compete for one set.
constexpr int64_t kSumStride = kMostTiles * kTaskColumns + kMaxLanes;
constexpr int64_t kOutputRow = kMostTiles * kStep * kTaskColumns;

/// A task transforms some tiles of the input, multiplies each point by its own weights, and
/// transforms the sums back. All of that stays in the second-level cache.
class WinogradKernel final : public ThreadedKernel {
 public:
  WinogradKernel(const Node& matmul, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        direct_(make_matmul_kernel(matmul, context, pool)),
        simd_(context.simd),
        loops_(matmul.output()->shape()),
        result_(context.job.result, loops_, context.simd),
        epilogue_(context.job.body->outputs()[0], matmul.output(), context, loops_),
        weights_(context.job.layout_of(matmul.input(2)).buffer),
        columns_(matmul.output()->dim(-1).constant().value()) {
    const Layout& windows = context.job.layout_of(matmul.input(0));
    input_ = windows.buffer;
    offset_ = context.sizes.address(windows.offset);
    for (size_t axis = 0; axis < dims_.size(); ++axis) {
      dims_[axis] = context.sizes.size(windows.type.shape[axis]);
      strides_[axis] = context.sizes.address(windows.strides[axis > 0 ? axis + 2 : 0]);
    }
    channels_ = windows.type.shape.back().constant().value();
    constexpr int64_t kPointBytes = 600 << 10;
    most_tiles_ =
        std::clamp(kPointBytes / (kPoints * channels_ * kFloatSize), Product::kRows, kMostTiles);
    point_stride_ = (most_tiles_ * channels_) | kMaxLanes;
    loops_.merge(1);
    loops_.bind(context.sizes);
    const int64_t floats = channels_ + kPoints * (point_stride_ + kSumStride) + kStep * kOutputRow;
    reserve_for_each_thread(sym::max(floats * kFloatSize + epilogue_.scratch_bytes(kTileElements),
                                     floor_div(direct_->scratch_bytes(), threads())),
                            context.sizes);
  }

  void run(const Frame& frame) const override {
    if (!try_to_run(frame)) direct_->run(frame);
  }

 private:
  /// False if the direct way is faster, or a NaN has spread further than a window reaches.
  bool try_to_run(const Frame& frame) const {
    const int64_t tiles = frame[dims_[0]] * across(frame, 1) * across(frame, 2);
    // With few pixels the time goes into reading the weights, which are four times as many here.
    constexpr int64_t kFewestPixels = 64;
    const int64_t pixels = loops_.outer_count(frame) * loops_.rows(frame);
    if (pixels < kFewestPixels || pixels < tiles * kStep * kStep / 2) return false;

    const int64_t groups = ceil_div(columns_, kTaskColumns);
    int64_t blocks = ceil_div(tiles, most_tiles_);
    const bool splits_columns = blocks < 2 * threads() && blocks % threads() != 0;
    const int64_t parts = splits_columns ? std::min<int64_t>(threads(), groups) : 1;
    if (parts == 1) blocks = std::min(round_up(blocks, int64_t{threads()}), tiles);
    std::atomic<bool> is_finite = true;
    run_tasks(frame, blocks * parts, HUGE_VAL, [&](int64_t task, std::byte* scratch) {
      const int64_t block = task / parts;
      const int64_t part = task % parts;
      if (!convolve(frame, {tiles * block / blocks, tiles * (block + 1) / blocks},
                    {groups * part / parts, groups * (part + 1) / parts},
                    reinterpret_cast<float*>(scratch)))
        is_finite = false;
    });
    return is_finite;
  }

  using Stretch = std::pair<int64_t, int64_t>;
  /// The first pixel of a tile.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  int64_t across(const Frame& frame, int axis) const { return ceil_div(frame[dims_[axis]], kStep); }
  Corner corner(const Frame& frame, int64_t tile) const {
    const int64_t row = tile / across(frame, 2);
    return {row / across(frame, 1), row % across(frame, 1) * kStep,
            tile % across(frame, 2) * kStep};
  }

  bool convolve(const Frame& frame, Stretch tiles, Stretch groups, float* zeros) const {
    float* points = zeros + channels_;
    float* sums = points + kPoints * point_stride_;
    const int64_t count = tiles.second - tiles.first;
    std::fill_n(zeros, channels_, 0.0F);
    std::array<int64_t, kMostTiles> rows{};
    for (int64_t i = 0; i < count; ++i) {
      rows[i] = i * channels_ * kFloatSize;
      transform(frame, corner(frame, tiles.first + i), zeros, points + i * channels_);
    }

    const int64_t point_bytes = channels_ * Panels::kRowBytes;
    const int64_t panel_bytes = kPoints * point_bytes;
    const auto weights = [&](int64_t group, int64_t point) {
      return frame.buffers[weights_] + group * (kTaskColumns / kMaxLanes) * panel_bytes +
             point * point_bytes;
    };
    bool is_finite = true;
    for (int64_t group = groups.first; group < groups.second; ++group) {
      const int64_t width = std::min(kTaskColumns, columns_ - group * kTaskColumns);
      const int64_t next_group = group + 1 < groups.second ? group + 1 : groups.first;
      for (int64_t point = 0; point < kPoints; ++point) {
        simd_.multiply(
            {.rows = count,
             .columns = width,
             .depth = channels_,
             .a = reinterpret_cast<std::byte*>(points + point * point_stride_),
             .a_rows = rows.data(),
             .b = {weights(group, point), panel_bytes},
             .c = sums + point * kSumStride,
             .c_row_stride = kTaskColumns,
             .next = {point + 1 < kPoints ? weights(group, point + 1) : weights(next_group, 0),
                      panel_bytes, point_bytes}});
      }
      is_finite &= finish(frame, tiles, group * kTaskColumns, width, sums);
    }
    return is_finite;
  }

  /// Tiles at the edges reach past the padded input.
  void transform(const Frame& frame, const Corner& at, const float* zeros, float* to) const {
    const float* image = reinterpret_cast<const float*>(frame.buffers[input_]) + frame[offset_] +
                         at.image * frame[strides_[0]];
    std::array<const float*, kPoints> pixels{};
    for (int64_t i = 0; i < kPoints; ++i) {
      const int64_t y = at.y + i / kSide;
      const int64_t x = at.x + i % kSide;
      const bool is_inside = y < frame[dims_[1]] + 2 && x < frame[dims_[2]] + 2;
      pixels[i] = is_inside ? image + y * frame[strides_[1]] + x * frame[strides_[2]] : zeros;
    }
    simd_.to_winograd(to, point_stride_, pixels.data(), channels_);
  }

  /// Takes the tiles of one row at a time, so that the epilogue gets long runs of pixels.
  bool finish(const Frame& frame, Stretch tiles, int64_t column, int64_t width, float* sums) const {
    float* outputs = sums + kPoints * kSumStride;
    auto* rest = reinterpret_cast<std::byte*>(outputs + kStep * kOutputRow);
    bool is_finite = true;
    for (int64_t tile = tiles.first, count = 0; tile < tiles.second; tile += count) {
      const Corner at = corner(frame, tile);
      count = std::min(tiles.second - tile, across(frame, 2) - at.x / kStep);
      for (int64_t i = 0; i < count; ++i) {
        is_finite &=
            simd_.from_winograd(outputs + i * kStep * kTaskColumns, kOutputRow, kTaskColumns,
                                sums + (tile - tiles.first + i) * kTaskColumns, kSumStride, width);
      }
      for (int64_t y = at.y; y < std::min(at.y + kStep, frame[dims_[1]]); ++y) {
        const int64_t first = (at.image * frame[dims_[1]] + y) * frame[dims_[2]] + at.x;
        const Tile row{reinterpret_cast<std::byte*>(outputs + (y - at.y) * kOutputRow),
                       kTaskColumns * kFloatSize};
        run_epilogue(epilogue_, result_, Block::at(frame, loops_, first, column, width), first,
                     std::min(count * kStep, frame[dims_[2]] - at.x), column, row, rest);
      }
    }
    return is_finite;
  }

  std::unique_ptr<Kernel> direct_;
  const Simd& simd_;
  Loops loops_;
  Access result_;
  TileProgram epilogue_;
  size_t weights_;
  int64_t columns_;
  size_t input_;
  Slot offset_;
  std::array<Slot, 3> dims_{};  // Images, rows and pixels of the result.
  std::array<Slot, 3> strides_{};
  int64_t channels_;
  int64_t most_tiles_;
  int64_t point_stride_;
};

/// Whether these are [images, rows, pixels, 3, 3, channels], and each is a step from the last.
bool are_dense_windows(const Layout& layout) {
  const Shape& shape = layout.type.shape;
  const Shape& strides = layout.strides;
  return shape.size() == 6 && shape[3].is(3) && shape[4].is(3) && same(strides[1], strides[3]) &&
         same(strides[2], strides[4]) && strides[5].is(1) &&
         shape[5].constant().value_or(1) % kMaxLanes == 0;
}

}  // namespace

std::unique_ptr<Kernel> make_winograd_kernel(const Node& linear, const KernelContext& context,
                                             ThreadPool& pool) {
  const Job& job = context.job;
  if (linear.output()->rank() != 4 || !are_dense_windows(job.layout_of(linear.input(0))) ||
      !job.layout_of(linear.input(2)).is_dense())
    return make_matmul_kernel(linear, context, pool);
  return std::make_unique<WinogradKernel>(linear, context, pool);
}

}  // namespace anyshape::cpu
