#include <algorithm>

#include <optional>
#include "base/strided.h"
#include "cpu/int16_product.h"
#include "cpu/kernels.h"
#include "cpu/matrix.h"
#include "cpu/tile_program.h"
#include "ir/ops/matmul.h"

namespace anyshape::cpu {
namespace {

constexpr int64_t kMaxRows = 8 * Product::kRows;
constexpr int64_t kFloatSize = sizeof(float);
/// Scores of several queries at a time let each panel of keys serve them all from the nearest
/// cache.
constexpr int64_t kScoreElements = 32 << 10;

/// The loops run over the scores: heads outside, queries as rows and keys as columns. A task packs
/// the keys and values of one head, then takes a few queries at a time from scores to result. So
/// memory grows with the number of keys, and not with its square.
///
/// Heads that share their keys and values count as one, with the queries of all of them.
class AttentionKernel final : public ThreadedKernel {
 public:
  AttentionKernel(const Node& first, const Node& second, const KernelContext& context,
                  ThreadPool& pool)
      : ThreadedKernel(pool),
        simd_(context.simd),
        loops_(first.output()->shape()),
        result_(context.job.result, loops_),
        queries_(context.job.layout_of(first.input(0)), first.input(0)->rank() - 1, context.sizes),
        keys_(context.job.layout_of(first.input(1)), context.sizes, simd_, loops_),
        values_(context.job.layout_of(second.input(1)), context.sizes, simd_, loops_),
        depth_(context.sizes.size(first.input(0)->dim(-1))),
        width_(context.sizes.size(second.output()->dim(-1))),
        allows_int16_(first.as<MatMul>()->allows_int16 && second.as<MatMul>()->allows_int16),
        weigh_(second.input(0), first.output(), context, loops_) {
    loops_.merge(1);
    loops_.hold_still_along_rows(keys_.stream());
    loops_.hold_still_along_rows(values_.stream());
    sharers_ = context.sizes.size(loops_.count_still({keys_.stream(), values_.stream()}));
    loops_.bind(context.sizes);

    const sym::Int keys = padded_bound(loops_.column_count());
    const sym::Int width = padded_bound(second.output()->dim(-1));
    const sym::Int weighed = sym::max(kTileElements, keys);
    const sym::Int scores = sym::max(kScoreElements, keys * Product::kRows);
    const sym::Int floats =
        keys * first.input(0)->dim(-1) + keys * width + kMaxRows * width + 2 * scores;
    sym::Int bytes = floats * kFloatSize + weigh_.scratch_bytes(weighed);
    if (allows_int16_) {
      bytes = bytes + Int16Product::scratch_bytes(kMaxRows, first.input(0)->dim(-1), keys) +
              Int16Product::scratch_bytes(kMaxRows, keys, width);
    }
    reserve_for_each_thread(bytes, context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t heads = loops_.outer_count(frame) / frame[sharers_];
    const int64_t rows = loops_.rows(frame) * frame[sharers_];
    // Each part of a head packs it again, so heads are split only when there are few.
    const int64_t parts = threads() > 1 ? ceil_div(4 * int64_t{threads()}, heads) : 1;
    const int64_t rows_per_task = round_up(ceil_div(rows, parts), kMaxRows);
    const int64_t down = ceil_div(rows, rows_per_task);
    const double cost = static_cast<double>(heads * (rows + kMaxRows)) *
                        static_cast<double>(padded(loops_.columns(frame))) *
                        (1 + static_cast<double>(frame[depth_] + frame[width_]) / 32);
    run_tasks(frame, heads * down, cost, [&](int64_t task, std::byte* scratch) {
      const int64_t row = task % down * rows_per_task;
      attend(frame, task / down * rows + row, std::min(rows - row, rows_per_task), scratch);
    });
  }

 private:
  /// Queries are numbered through all heads.
  void attend(const Frame& frame, int64_t first, int64_t count, std::byte* scratch) const {
    const int64_t keys = loops_.columns(frame);
    const int64_t depth = frame[depth_];
    const int64_t width = frame[width_];
    const int64_t height = std::clamp(
        kScoreElements / padded(keys) / Product::kRows * Product::kRows, Product::kRows, kMaxRows);
    auto* key_panels = reinterpret_cast<float*>(scratch);
    float* value_panels = key_panels + padded(keys) * depth;
    float* sums = value_panels + keys * padded(width);
    float* scores = sums + height * padded(width);
    float* weights = scores + height * padded(keys);
    auto* rest = reinterpret_cast<std::byte*>(weights + height * padded(keys));

    std::array<int64_t, kMaxRows> query_rows{};
    std::array<int64_t, kMaxRows> weight_rows{};
    for (int64_t i = 0; i < height; ++i) weight_rows[i] = i * padded(keys) * kFloatSize;
    Product score{.columns = keys, .c = scores, .c_row_stride = padded(keys)};
    Product mix{.columns = width,
                .depth = keys,
                .a = reinterpret_cast<std::byte*>(weights),
                .a_rows = weight_rows.data(),
                .c = sums,
                .c_row_stride = padded(width)};
    std::array<int64_t, 1> run{};
    queries_.select_depth(frame, 0, depth, run, score);
    // What is read only once, as in decoding, is not worth a copy of its own.
    const bool is_read_once = count <= Product::kRows * 2 && count <= height;
    const Block head = Block::at(frame, loops_, first, 0, keys);
    if (!is_read_once) score.b = keys_.pack(head, 0, depth, 0, keys, key_panels);
    if (!is_read_once || !values_.select_in_place(head, 0, 0, mix))
      mix.b = values_.pack(head, 0, keys, 0, width, value_panels);

    std::optional<Int16Product> narrow_score;
    std::optional<Int16Product> narrow_mix;
    // With less, rounding takes longer than it saves.
    if (allows_int16_ && std::min(count, keys) >= 96 && depth >= 32) {
      narrow_score.emplace(simd_, key_panels, height, depth, keys, rest);
      narrow_mix.emplace(simd_, value_panels, height, keys, width, narrow_score->end());
      rest = narrow_mix->end();
    }

    for (int64_t query = first; query < first + count; query += height) {
      const int64_t rows = score.rows = mix.rows = std::min(height, first + count - query);
      if (narrow_score) {
        const Tile left =
            queries_.load(frame, query, std::span(query_rows).first(rows), narrow_score->spare());
        narrow_score->multiply(left, rows, tile_of(scores, 0, keys));
      } else {
        queries_.select_rows(frame, query, query_rows.data(), score);
        is_read_once ? score_while_packing(head, score, key_panels) : simd_.multiply(score);
      }
      weigh(head, query, rows, scores, weights, rest);
      narrow_mix ? narrow_mix->multiply(tile_of(weights, 0, keys), rows, tile_of(sums, 0, width))
                 : simd_.multiply(mix);
      for_each_block(head, query, mix.rows, 0, height, [&](const Block& block, int64_t done) {
        result_.store(block, tile_of(sums, done, width), width);
      });
    }
  }

  /// Packs so few keys at a time that they stay in the first-level cache.
  void score_while_packing(const Block& head, Product score, float* panels) const {
    constexpr int64_t kKeys = 64;
    for (int64_t key = 0; key < head.columns; key += kKeys, score.c += kKeys) {
      score.columns = std::min(kKeys, head.columns - key);
      score.b = keys_.pack(head, 0, score.depth, key, score.columns, panels);
      simd_.multiply(score);
    }
  }

  void weigh(const Block& head, int64_t first, int64_t count, float* scores, float* weights,
             std::byte* scratch) const {
    const int64_t keys = head.columns;
    const int64_t most = std::max<int64_t>(kTileElements / padded(keys), 1);
    for_each_block(head, first, count, 0, most, [&](const Block& block, int64_t done) {
      const Tile target = tile_of(weights, done, keys);
      const Tile tile = weigh_.run(block, scratch, tile_of(scores, done, keys), target);
      for (int64_t row = 0; tile.data != target.data && row < block.rows; ++row)
        copy_row(target.row(row), tile.row(row), tile.is_splat ? 0 : kFloatSize, keys, kFloatSize);
    });
  }

  static Tile tile_of(float* rows, int64_t first, int64_t columns) {
    return {reinterpret_cast<std::byte*>(rows + first * padded(columns)),
            padded(columns) * kFloatSize};
  }

  const Simd& simd_;
  Loops loops_;
  Access result_;
  LeftMatrix queries_;
  RightMatrix keys_;
  RightMatrix values_;
  Slot depth_;
  Slot width_;
  Slot sharers_{};
  bool allows_int16_;
  TileProgram weigh_;
};

}  // namespace

std::unique_ptr<Kernel> make_attention_kernel(const Node& first, const KernelContext& context,
                                              ThreadPool& pool) {
  return std::make_unique<AttentionKernel>(first, *context.job.body->outputs()[0]->node(), context,
                                           pool);
}

}  // namespace anyshape::cpu
