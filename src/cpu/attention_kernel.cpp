#include <algorithm>
#include <cmath>

#include <numeric>
#include "base/strided.h"
#include "cpu/attention_operands.h"
#include "cpu/int16_product.h"
#include "cpu/kernels.h"
#include "cpu/matrix.h"
#include "cpu/simd/prefetch.h"
#include "cpu/tile_program.h"
#include "ir/ops/matmul.h"
#include "ir/ops/rows.h"

namespace anyshape::cpu {
namespace {

constexpr int64_t kMaxRows = 8 * Product::kRows;
constexpr int64_t kFetchedKeys = 128;
constexpr int64_t kFloatSize = sizeof(float);
/// Scores of several queries at a time let each panel of keys serve them all from the nearest
/// cache.
constexpr int64_t kScoreElements = 80 << 10;

Tile tile_of(float* rows, int64_t first, int64_t columns) {
  return {reinterpret_cast<std::byte*>(rows + first * padded(columns)),
          padded(columns) * kFloatSize};
}

/// The queries that share keys and values: those of a span, in one head after another.
struct Group {
  Block head;
  int64_t first_outer;
  AttentionExtents::Example example;

  /// Calls `visit(block, flat row, done)` to cover `count` queries, in blocks of up to `most` rows.
  template <class Visit>
  void for_each_block(int64_t first, int64_t count, int64_t most, Range keys, Visit visit) const {
    const Range& span = example.queries.positions;
    Block block = head;
    block.columns = keys.size();
    for (int64_t done = 0, part = 0; done < count; done += part) {
      const int64_t row = span.begin + (first + done) % span.size();
      const int64_t flat =
          (first_outer + (first + done) / span.size()) * head.loops.rows(head.frame) + row;
      part = std::min(count - done, span.end - row);
      cpu::for_each_block(
          block, flat, part, keys.begin, most,
          [&](const Block& each, int64_t more) { visit(each, flat + more, done + more); });
    }
  }
};

/// The loops run over the scores: heads outside, queries as rows and keys as columns. A task packs
/// the keys and values of one head, then takes a few queries at a time from scores to result. So
/// memory grows with the number of keys, and not with its square.
///
/// Heads that share their keys and values count as one, with the queries of all of them.
class AttentionKernel final : public ThreadedKernel {
 public:
  AttentionKernel(const AttentionParts& parts, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        simd_(context.simd),
        loops_(parts.scores->shape()),
        result_(padded_result(context.job, parts), loops_),
        queries_(padded_layout(context.job, parts.queries()), parts.scores->rank() - 1,
                 context.sizes),
        query_stride_(
            context.sizes.address(padded_layout(context.job, parts.queries()).strides.end()[-2])),
        keys_(padded_layout(context.job, parts.keys()), context.sizes, simd_, loops_),
        values_(padded_layout(context.job, parts.values()), context.sizes, simd_, loops_),
        extents_(parts, context.job, context.sizes, loops_),
        depth_(context.sizes.size(parts.queries()->dim(-1))),
        width_(context.sizes.size(parts.values()->dim(-1))),
        allows_int16_(parts.first->as<MatMul>()->allows_int16 &&
                      parts.second->as<MatMul>()->allows_int16),
        softmax_(parts.weights()->made_by<Softmax>()),
        weigh_(softmax_ != nullptr ? parts.weights()->operand(0) : parts.weights(), parts.scores,
               context, loops_) {
    loops_.merge(2);
    std::vector<Loops::Stream> shared = extents_.streams();
    shared.insert(shared.end(), {keys_.stream(), values_.stream()});
    sharers_ = context.sizes.size(loops_.count_still(shared));
    loops_.bind(context.sizes);

    const sym::Int& depth = parts.queries()->dim(-1);
    const sym::Int keys = padded_bound(loops_.column_count());
    const sym::Int width = padded_bound(parts.values()->dim(-1));
    const sym::Int scores = sym::max(kScoreElements, keys * Product::kRows);
    const sym::Int floats = keys * (depth + width) + kMaxRows * (width + kMaxLanes) + scores;
    sym::Int bytes = floats * kFloatSize + weigh_.scratch_bytes(sym::max(kTileElements, keys));
    if (allows_int16_) {
      bytes = bytes + Int16Product::scratch_bytes(kMaxRows, depth, keys) +
              Int16Product::scratch_bytes(kMaxRows, keys, width);
    }
    reserve_for_each_thread(bytes, context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t groups = loops_.outer_count(frame) / frame[sharers_];
    const int64_t rows = loops_.rows(frame) * frame[sharers_];
    const int64_t keys = loops_.columns(frame);
    // Each part of a group packs its keys again, so it is split only to even out the threads.
    const int64_t parts =
        groups >= 8 * threads()
            ? 1
            : std::clamp<int64_t>(rows / kMaxRows, 1, threads() / std::gcd(groups, threads()));
    const double cost = static_cast<double>(groups * (rows + kMaxRows)) *
                        static_cast<double>(padded(keys)) *
                        (1 + static_cast<double>(frame[depth_] + frame[width_]) / 32);
    run_tasks(frame, groups * parts, cost, [&](int64_t task, std::byte* scratch) {
      const int64_t outer = task / parts * frame[sharers_];
      const Block head{frame, loops_, loops_.position(frame, outer, 0, 0)};
      attend({head, outer, extents_.example(head)}, task % parts, parts, scratch);
    });
  }

 private:
  /// What a task keeps in its scratch memory.
  struct Room {
    float* keys;
    float* values;
    float* sums;
    float* scales;  // A splat for each row.
    float* scores;
    std::byte* rest;
  };

  Room divide(std::byte* scratch, int64_t keys, int64_t height, const Frame& frame) const {
    Room room{};
    room.keys = reinterpret_cast<float*>(scratch);
    room.values = room.keys + padded(keys) * frame[depth_];
    room.sums = room.values + keys * padded(frame[width_]);
    room.scales = room.sums + height * padded(frame[width_]);
    room.scores = room.scales + height * kMaxLanes;
    room.rest = reinterpret_cast<std::byte*>(room.scores + height * padded(keys));
    return room;
  }

  /// The keys among `all` that these queries may see. It starts on a panel of those.
  Range find_seen(const Group& group, int64_t first, int64_t count, Range all) const {
    Range seen{all.end, all.begin};
    group.for_each_block(first, count, count, {0, 0}, [&](const Block& block, int64_t, int64_t) {
      extents_.cover(block, seen);
    });
    const int64_t begin =
        all.begin + std::max<int64_t>(seen.begin - all.begin, 0) / kMaxLanes * kMaxLanes;
    return {begin, std::clamp(seen.end, begin, all.end)};
  }

  /// The parts take blocks of queries in turn, which is fair under a causal mask too.
  void attend(const Group& group, int64_t part, int64_t parts, std::byte* scratch) const {
    const Block& head = group.head;
    const Frame& frame = head.frame;
    const int64_t depth = frame[depth_];
    const int64_t width = frame[width_];
    const int64_t count = group.example.queries.positions.size() * frame[sharers_];
    Range keys = group.example.keys;
    const int64_t most =
        std::clamp(kScoreElements / padded(keys.size()) / Product::kRows * Product::kRows,
                   Product::kRows, kMaxRows);
    const int64_t height =
        round_up(ceil_div(count, std::max<int64_t>(ceil_div(count, most), 1)), Product::kRows);
    if (part * height >= count) return;
    // What is read only once, as in decoding, is not worth a copy of its own.
    const bool is_read_once = count <= Product::kRows * 2 && count <= height;
    if (is_read_once && extents_.has_ranges()) keys = find_seen(group, 0, count, keys);
    Room room = divide(scratch, keys.size(), height, frame);

    std::array<int64_t, kMaxRows> query_rows;
    std::array<int64_t, kMaxRows> weight_rows;
    std::array<int64_t, 1> run{};
    Product score{.a_rows = query_rows.data(), .c = room.scores};
    queries_.select_depth(frame, 0, depth, run, score);
    Product mix{.columns = width,
                .a = reinterpret_cast<std::byte*>(room.scores),
                .a_rows = weight_rows.data(),
                .c = room.sums,
                .c_row_stride = padded(width)};
    const int64_t first_key = keys.begin + group.example.key_shift;
    const int64_t first_value = keys.begin + group.example.value_shift;
    // A head's rows lie too far apart for the CPU to see what comes next.
    if (!is_read_once) {
      keys_.fetch(head, 0, depth, first_key, std::min(keys.size(), kFetchedKeys));
      values_.fetch(head, first_value, std::min(keys.size(), kFetchedKeys), 0, width);
    }
    const Panels key_panels =
        is_read_once ? Panels() : keys_.pack(head, 0, depth, first_key, keys.size(), room.keys);
    if (!is_read_once || !values_.select_in_place(head, first_value, 0, mix))
      mix.b = values_.pack(head, first_value, keys.size(), 0, width, room.values);
    const Panels value_panels = mix.b;
    const bool skips = !is_read_once && extents_.has_ranges();
    std::optional<bool> are_finite;

    std::optional<Int16Product> narrow_score;
    std::optional<Int16Product> narrow_mix;
    // With less, rounding takes longer than it saves.
    if (allows_int16_ && std::min(count, keys.size()) >= 96 && depth >= 32) {
      are_finite = skips && is_finite(room.keys, room.sums);
      narrow_score.emplace(simd_, room.keys, height, depth, keys.size(), room.rest);
      narrow_mix.emplace(simd_, room.values, height, keys.size(), width, narrow_score->end());
      room.rest = narrow_mix->end();
    }

    for (int64_t query = part * height; query < count; query += parts * height) {
      const int64_t rows = score.rows = mix.rows = std::min(height, count - query);
      Range seen = skips ? find_seen(group, query, rows, keys) : keys;
      if (seen.size() < keys.size()) {
        // Even a weight of 0 passes on a NaN.
        if (!are_finite) are_finite = is_finite(room.keys, room.sums);
        if (!*are_finite) seen = keys;
      }
      const int64_t skipped = seen.begin - keys.begin;
      score.columns = mix.depth = seen.size();
      score.c_row_stride = padded(seen.size());
      const Tile scores = tile_of(room.scores, 0, seen.size());
      const Tile sums = tile_of(room.sums, 0, width);
      list_queries(group, query, std::span(query_rows).first(rows));

      if (narrow_score) {
        const Tile left =
            queries_.load(frame, std::span(query_rows).first(rows), narrow_score->spare());
        narrow_score->multiply(left, rows, scores, {0, depth}, {skipped, seen.size()});
      } else if (is_read_once) {
        score_while_packing(head, first_key, score, room.keys);
      } else {
        score.b = key_panels;
        score.b.data += skipped / kMaxLanes * key_panels.stride;
        simd_.multiply(score);
      }
      for_each_result(group, query, rows, [&](const Block& block, int64_t) {
        const Tile to = result_.in_place(block);
        if (to.data != nullptr)
          fetch_rows<fetch_to_write>(to.data, block.rows, to.row_stride, width * kFloatSize);
      });
      weigh(group, query, rows, seen, room);
      if (narrow_mix) {
        narrow_mix->multiply(scores, rows, sums, {skipped, seen.size()}, {0, width});
      } else {
        for (int64_t i = 0; i < rows; ++i) weight_rows[i] = i * scores.row_stride;
        mix.b.data = value_panels.data + skipped * value_panels.group_stride;
        mix_in_parts(mix);
      }
      store(group, query, rows, room);
    }
  }

  bool is_finite(const float* begin, const float* end) const {
    return std::isfinite(simd_.fold(Fn::add)(begin, end - begin));
  }

  void list_queries(const Group& group, int64_t first, std::span<int64_t> offsets) const {
    const Frame& frame = group.head.frame;
    group.for_each_block(first, std::ssize(offsets), kMaxRows, {0, 0},
                         [&](const Block& block, int64_t flat, int64_t done) {
                           queries_.list_rows(frame, flat, offsets.subspan(done, block.rows));
                         });
    for (int64_t& offset : offsets) {
      offset += group.example.queries.shift * frame[query_stride_] * kFloatSize;
      fetch_rows(queries_.data(frame) + offset, 1, 0, frame[depth_] * kFloatSize);
    }
  }

  /// Packs so few keys at a time that they stay in the first-level cache.
  void score_while_packing(const Block& head, int64_t first, Product score, float* panels) const {
    constexpr int64_t kKeys = 64;
    const int64_t count = score.columns;
    for (int64_t key = 0; key < count; key += kKeys, score.c += kKeys) {
      score.columns = std::min(kKeys, count - key);
      score.b = keys_.pack(head, 0, score.depth, first + key, score.columns, panels);
      simd_.multiply(score);
    }
  }

  /// Takes so few values at a time that they stay in the first-level cache for all rows.
  void mix_in_parts(Product mix) const {
    const int64_t count = mix.depth;
    const int64_t most =
        ceil_div(count, std::max<int64_t>(mix.rows > Product::kRows ? count / 96 : 1, 1));
    for (int64_t done = 0; done == 0 || done < count; done += std::max<int64_t>(most, 1)) {
      mix.depth = std::min(most, count - done);
      mix.accumulate = done > 0;
      const std::byte* next = mix.b.data + mix.depth * mix.b.group_stride;
      if (mix.b.group_stride == Panels::kRowBytes)
        mix.next = {next, mix.b.stride, mix.depth * Panels::kRowBytes};
      simd_.multiply(mix);
      mix.a += mix.depth * kFloatSize;
      mix.b.data = next;
    }
  }

  /// Turns the scores into weights in place. A last softmax leaves its division to store().
  void weigh(const Group& group, int64_t first, int64_t count, Range keys, const Room& room) const {
    const int64_t most = std::max<int64_t>(kTileElements / padded(keys.size()), 1);
    group.for_each_block(first, count, most, keys, [&](const Block& block, int64_t, int64_t done) {
      const Tile target = tile_of(room.scores, done, keys.size());
      const Tile tile = weigh_.run(block, room.rest, target, target);
      for (int64_t row = 0; tile.data != target.data && row < block.rows; ++row)
        copy_row(target.row(row), tile.row(row), tile.is_splat ? 0 : kFloatSize, keys.size(),
                 kFloatSize);
      if (softmax_ != nullptr) {
        simd_.softmax(target, target, block.rows, keys.size(), softmax_->nan_to_zero,
                      softmax_->masked_to_zero, room.scales + done * kMaxLanes);
      }
    });
  }

  template <class Visit>
  void for_each_result(const Group& group, int64_t first, int64_t count, Visit visit) const {
    group.for_each_block(first, count, count, {0, group.head.frame[width_]},
                         [&](Block block, int64_t flat, int64_t done) {
                           loops_.move(
                               block.position,
                               flat % loops_.rows(block.frame) + group.example.queries.shift, 0);
                           visit(block, done);
                         });
  }

  void store(const Group& group, int64_t first, int64_t count, const Room& room) const {
    for_each_result(group, first, count, [&](const Block& block, int64_t done) {
      const int64_t width = block.columns;
      Tile sums = tile_of(room.sums, done, width);
      if (softmax_ != nullptr) {
        const std::array operands{sums,
                                  Tile{reinterpret_cast<std::byte*>(room.scales + done * kMaxLanes),
                                       kMaxLanes * kFloatSize, true}};
        if (const Tile direct = result_.in_place(block); direct.data != nullptr) sums = direct;
        simd_.chain(sums, operands.data(), std::array{Link::mul}, block.rows, width);
      }
      result_.store(block, sums, width);
    });
  }

  const Simd& simd_;
  Loops loops_;
  Access result_;
  LeftMatrix queries_;
  Slot query_stride_;
  RightMatrix keys_;
  RightMatrix values_;
  AttentionExtents extents_;
  Slot depth_;
  Slot width_;
  Slot sharers_{};
  bool allows_int16_;
  const Softmax* softmax_;  // If that is the last step on the scores.
  TileProgram weigh_;
};

}  // namespace

std::unique_ptr<Kernel> make_attention_kernel(const AttentionParts& parts,
                                              const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<AttentionKernel>(parts, context, pool);
}

}  // namespace anyshape::cpu
