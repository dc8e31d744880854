#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/few_queries.h"
#include "cpu/int16_product.h"
#include "cpu/kernels.h"
#include "ir/ops/matmul.h"

namespace anyshape::cpu {
namespace {

using Group = AttentionSteps::Group;

constexpr int64_t kMaxRows = AttentionSteps::kMaxRows;
constexpr int64_t kFloatSize = sizeof(float);
/// Scores of several queries at a time let each panel of keys serve them all from the nearest
/// cache.
constexpr int64_t kScoreElements = 80 << 10;
/// Each thread's scratch starts with room for this many results of FewQueries.
constexpr int64_t kPartsPerThread = 4;

/// A task packs the keys and values of one group, then takes a few queries at a time from scores to
/// result. So memory grows with the number of keys, and not with its square.
class AttentionKernel final : public ThreadedKernel {
 public:
  AttentionKernel(const AttentionParts& parts, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        simd_(context.simd),
        steps_(parts, context),
        few_(steps_, simd_),
        allows_int16_(parts.first->as<MatMul>()->allows_int16 &&
                      parts.second->as<MatMul>()->allows_int16) {
    const sym::Int& depth = parts.queries()->dim(-1);
    const sym::Int keys = padded_bound(parts.scores->dim(-1));
    const sym::Int width = padded_bound(parts.values()->dim(-1));
    const sym::Int scores = sym::max(kScoreElements, keys * Product::kRows);
    sym::Int bytes = (keys * (depth + width) + kMaxRows * width + scores) * kFloatSize;
    if (allows_int16_) {
      bytes = bytes + Int16Product::scratch_bytes(kMaxRows, depth, keys) +
              Int16Product::scratch_bytes(kMaxRows, keys, width);
    }
    const sym::Int part_bytes = FewQueries::Part::bytes(parts.values()->dim(-1));
    part_bytes_ = context.sizes.size(part_bytes);
    const sym::Int for_few =
        part_bytes * kPartsPerThread +
        FewQueries::scratch_bytes(parts.scores->dim(-1), depth, parts.values()->dim(-1));
    reserve_for_each_thread(sym::max(bytes, for_few) + steps_.scratch_bytes(), context.sizes);
  }

  void run(const Frame& frame) const override {
    const int64_t groups = steps_.group_count(frame);
    const int64_t rows = steps_.most_queries(frame);
    const int64_t keys = steps_.most_keys(frame);
    const double cost = static_cast<double>(groups * (rows + kMaxRows)) *
                        static_cast<double>(padded(keys)) *
                        (1 + static_cast<double>(steps_.depth(frame) + steps_.width(frame)) / 32);
    // A group is split only to even out the threads.
    const int64_t even = groups >= 8 * threads() ? 1 : threads() / std::gcd(groups, threads());
    if (rows <= FewQueries::kMaxRows) {
      constexpr int64_t kFewestKeys = 64;
      const int64_t most = steps_.can_split_keys()
                               ? std::min(keys / kFewestKeys, kPartsPerThread * threads() / groups)
                               : 1;
      return run_few(frame, groups, std::clamp<int64_t>(most, 1, even), cost);
    }
    const int64_t parts = std::clamp<int64_t>(rows / kMaxRows, 1, even);
    run_tasks(frame, groups * parts, cost, [&](int64_t task, std::byte* scratch) {
      attend(steps_.group(frame, task / parts), task % parts, parts, scratch);
    });
  }

 private:
  /// The shares of a group take equal parts of its keys.
  void run_few(const Frame& frame, int64_t groups, int64_t shares, double cost) const {
    const int64_t part_bytes = frame[part_bytes_];
    const auto part_of = [&](int64_t task) {
      return FewQueries::Part(scratch_of(frame, task / kPartsPerThread) +
                              task % kPartsPerThread * part_bytes);
    };
    run_tasks(frame, groups * shares, cost, [&](int64_t task, std::byte* scratch) {
      const Group group = steps_.group(frame, task / shares);
      const FewQueries::Part part = shares > 1 ? part_of(task) : FewQueries::Part(scratch);
      few_.attend(group, task % shares, shares, part, scratch + kPartsPerThread * part_bytes);
      if (shares == 1) steps_.store(group, {0, group.query_count}, part.sums, part.factors);
    });
    for (int64_t number = 0; shares > 1 && number < groups; ++number) {
      const Group group = steps_.group(frame, number);
      const FewQueries::Part total = part_of(number * shares);
      bool is_merged = true;
      for (int64_t share = 1; share < shares && is_merged; ++share)
        is_merged = few_.merge(group, total, part_of(number * shares + share));
      if (!is_merged) few_.attend(group, 0, 1, total, frame.scratch + kPartsPerThread * part_bytes);
      steps_.store(group, {0, group.query_count}, total.sums, total.factors);
    }
  }

  /// The keys and values of a group, packed, and room for one step.
  struct Room {
    Panels keys;
    Panels values;
    float* sums;
    float* scores;
    std::byte* rest;
    std::optional<bool> is_finite = {};
    std::optional<Int16Product> narrow_keys = {};
    std::optional<Int16Product> narrow_values = {};
  };

  Room pack(const Group& group, int64_t height, std::byte* scratch) const {
    const Block& head = group.head;
    const int64_t depth = steps_.depth(head.frame);
    const int64_t width = steps_.width(head.frame);
    const int64_t count = group.example.keys.size();
    const int64_t first_key = group.example.keys.begin + group.example.key_shift;
    const int64_t first_value = group.example.keys.begin + group.example.value_shift;
    // A head's rows lie too far apart for the CPU to see what comes next.
    constexpr int64_t kFetched = 128;
    steps_.keys().fetch(head, 0, depth, first_key, std::min(count, kFetched));
    steps_.values().fetch(head, first_value, std::min(count, kFetched), 0, width);

    auto* keys = reinterpret_cast<float*>(scratch);
    float* values = keys + padded(count) * depth;
    float* sums = values + count * padded(width);
    float* scores = sums + height * padded(width);
    Room room{steps_.keys().pack(head, 0, depth, first_key, count, keys),
              steps_.values().pack(head, first_value, count, 0, width, values), sums, scores,
              reinterpret_cast<std::byte*>(scores + height * padded(count))};
    // With less, rounding takes longer than it saves.
    if (allows_int16_ && std::min(group.query_count, count) >= 96 && depth >= 32) {
      is_finite(room);
      room.narrow_keys.emplace(simd_, keys, height, depth, count, room.rest);
      room.narrow_values.emplace(simd_, values, height, count, width, room.narrow_keys->end());
      room.rest = room.narrow_values->end();
    }
    return room;
  }

  bool is_finite(Room& room) const {
    const auto* first = reinterpret_cast<const float*>(room.keys.data);
    if (!room.is_finite)
      room.is_finite = std::isfinite(simd_.fold(Fn::add)(first, room.sums - first));
    return *room.is_finite;
  }

  /// The parts take blocks of queries in turn, which is fair under a causal mask too.
  void attend(const Group& group, int64_t part, int64_t parts, std::byte* scratch) const {
    const int64_t count = group.query_count;
    const Range& all = group.example.keys;
    const int64_t most =
        std::clamp(kScoreElements / padded(all.size()) / Product::kRows * Product::kRows,
                   Product::kRows, kMaxRows);
    const int64_t height =
        round_up(ceil_div(count, std::max<int64_t>(ceil_div(count, most), 1)), Product::kRows);
    if (part * height >= count) return;
    Room room = pack(group, height, scratch);
    std::array<RowFactor, kMaxRows> factors;
    for (int64_t first = part * height; first < count; first += parts * height) {
      const Range queries{first, std::min(count, first + height)};
      Range keys = steps_.find_seen(group, queries);
      // Even a weight of 0 passes on a NaN.
      if (keys.size() < all.size() && !is_finite(room)) keys = all;
      score(group, queries, keys, room);
      steps_.weigh(group, queries, keys, room.scores, factors.data(), room.rest);
      mix(group, queries.size(), keys, room);
      steps_.store(group, queries, room.sums, factors.data());
    }
  }

  void score(const Group& group, Range queries, Range keys, const Room& room) const {
    const Frame& frame = group.head.frame;
    const int64_t skipped = keys.begin - group.example.keys.begin;
    std::array<int64_t, kMaxRows> rows;
    steps_.list_queries(group, queries, rows.data());
    if (room.narrow_keys) {
      const Tile left = steps_.queries().load(frame, std::span(rows).first(queries.size()),
                                              room.narrow_keys->spare());
      return room.narrow_keys->multiply(left, queries.size(),
                                        AttentionSteps::tile_of(room.scores, 0, keys.size()),
                                        {0, steps_.depth(frame)}, {skipped, keys.size()});
    }
    Product product{.rows = queries.size(),
                    .columns = keys.size(),
                    .a_rows = rows.data(),
                    .b = room.keys,
                    .c = room.scores,
                    .c_row_stride = padded(keys.size())};
    product.b.data += skipped / kMaxLanes * room.keys.stride;
    std::array<int64_t, 1> run{};
    steps_.queries().select_depth(frame, 0, steps_.depth(frame), run, product);
    simd_.multiply(product);
  }

  void mix(const Group& group, int64_t count, Range keys, const Room& room) const {
    const int64_t width = steps_.width(group.head.frame);
    const int64_t skipped = keys.begin - group.example.keys.begin;
    const Tile weights = AttentionSteps::tile_of(room.scores, 0, keys.size());
    if (room.narrow_values) {
      return room.narrow_values->multiply(weights, count,
                                          AttentionSteps::tile_of(room.sums, 0, width),
                                          {skipped, keys.size()}, {0, width});
    }
    std::array<int64_t, kMaxRows> rows;
    for (int64_t row = 0; row < count; ++row) rows[row] = row * weights.row_stride;
    Product product{.rows = count,
                    .columns = width,
                    .depth = keys.size(),
                    .a = weights.data,
                    .a_rows = rows.data(),
                    .b = room.values,
                    .c = room.sums,
                    .c_row_stride = padded(width)};
    product.b.data += skipped * Panels::kRowBytes;
    simd_.multiply(product);
  }

  const Simd& simd_;
  AttentionSteps steps_;
  FewQueries few_;
  bool allows_int16_;
  Slot part_bytes_{};
};

}  // namespace

std::unique_ptr<Kernel> make_attention_kernel(const AttentionParts& parts,
                                              const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<AttentionKernel>(parts, context, pool);
}

}  // namespace anyshape::cpu
