#include "cpu/attention_steps.h"

#include <algorithm>

#include "base/strided.h"
#include "cpu/simd/prefetch.h"

namespace anyshape::cpu {
namespace {

constexpr int64_t kFloatSize = sizeof(float);

}  // namespace

Tile AttentionSteps::tile_of(float* rows, int64_t first, int64_t columns) {
  return {reinterpret_cast<std::byte*>(rows + first * padded(columns)),
          padded(columns) * kFloatSize};
}

AttentionSteps::AttentionSteps(const AttentionParts& parts, const KernelContext& context)
    : simd_(context.simd),
      loops_(parts.scores->shape()),
      result_(padded_result(context.job, parts), loops_, context.simd),
      queries_(padded_layout(context.job, parts.queries()), parts.scores->rank() - 1,
               context.sizes),
      query_stride_(
          context.sizes.address(padded_layout(context.job, parts.queries()).strides.end()[-2])),
      keys_(padded_layout(context.job, parts.keys()), context.sizes, simd_, loops_),
      values_(padded_layout(context.job, parts.values()), context.sizes, simd_, loops_),
      extents_(parts, context.job, context.sizes, loops_),
      depth_(context.sizes.size(parts.queries()->dim(-1))),
      width_(context.sizes.size(parts.values()->dim(-1))),
      softmax_(parts.weights()->made_by<Softmax>()),
      weigh_(softmax_ != nullptr ? parts.weights()->operand(0) : parts.weights(), parts.scores,
             context, loops_) {
  loops_.merge(2);
  std::vector<Loops::Stream> shared = extents_.streams();
  shared.insert(shared.end(), {keys_.stream(), values_.stream()});
  sharers_ = context.sizes.size(loops_.count_still(shared));
  loops_.bind(context.sizes);
}

sym::Int AttentionSteps::scratch_bytes() const {
  return weigh_.scratch_bytes(sym::max(kTileElements, padded_bound(loops_.column_count())));
}

AttentionSteps::Group AttentionSteps::group(const Frame& frame, int64_t number) const {
  const int64_t outer = number * frame[sharers_];
  const Block head{frame, loops_, loops_.position(frame, outer, 0, 0)};
  const AttentionExtents::Example example = extents_.example(head);
  return {head, outer, example.queries.size() * frame[sharers_], example};
}

// Calls `visit(block, flat row, done)` to cover the queries, in blocks of up to `most` rows.
template <class Visit>
void AttentionSteps::for_each_block(const Group& group, Range queries, int64_t most, Range keys,
                                    Visit visit) const {
  const Range& span = group.example.queries;
  Block block = group.head;
  block.columns = keys.size();
  for (int64_t query = queries.begin, count = 0; query < queries.end; query += count) {
    const int64_t row = span.begin + query % span.size();
    const int64_t flat = (group.first_outer + query / span.size()) * loops_.rows(block.frame) + row;
    count = std::min(queries.end - query, span.end - row);
    cpu::for_each_block(block, flat, count, keys.begin, most, [&](const Block& each, int64_t done) {
      visit(each, flat + done, query - queries.begin + done);
    });
  }
}

Block AttentionSteps::result_block(const Group& group, Block block, int64_t flat_row) const {
  loops_.move(block.position, flat_row % loops_.rows(block.frame) + group.example.query_shift, 0);
  block.columns = width(block.frame);
  return block;
}

Range AttentionSteps::find_seen(const Group& group, Range queries) const {
  const Range& all = group.example.keys;
  if (!extents_.has_ranges()) return all;
  Range seen{all.end, all.begin};
  for_each_block(group, queries, kMaxRows, {0, 0},
                 [&](const Block& block, int64_t, int64_t) { extents_.cover(block, seen); });
  const int64_t begin =
      all.begin + (std::max(seen.begin, all.begin) - all.begin) / kMaxLanes * kMaxLanes;
  return {begin, std::clamp(seen.end, begin, all.end)};
}

void AttentionSteps::list_queries(const Group& group, Range queries, int64_t* offsets) const {
  const Frame& frame = group.head.frame;
  for_each_block(
      group, queries, kMaxRows, {0, 0}, [&](const Block& block, int64_t flat, int64_t done) {
        const std::span<int64_t> rows(offsets + done, block.rows);
        queries_.list_rows(frame, flat, rows);
        for (int64_t& offset : rows) {
          offset += group.example.query_shift * frame[query_stride_] * kFloatSize;
          fetch_rows(queries_.data(frame) + offset, 1, 0, depth(frame) * kFloatSize);
        }
        const Tile to = result_.in_place(result_block(group, block, flat));
        if (to.data != nullptr)
          fetch_rows<fetch_to_write>(to.data, block.rows, to.row_stride, width(frame) * kFloatSize);
      });
}

void AttentionSteps::weigh(const Group& group, Range queries, Range keys, float* scores,
                           RowFactor* factors, std::byte* scratch) const {
  const int64_t most = std::max<int64_t>(kTileElements / padded(keys.size()), 1);
  for_each_block(group, queries, most, keys, [&](const Block& block, int64_t, int64_t done) {
    const Tile target = tile_of(scores, done, keys.size());
    const Tile tile = weigh_.run(block, scratch, target, target);
    for (int64_t row = 0; tile.data != target.data && row < block.rows; ++row)
      copy_row(target.row(row), tile.row(row), tile.is_splat ? 0 : kFloatSize, keys.size(),
               kFloatSize);
    if (softmax_ == nullptr) return void(std::fill_n(factors + done, block.rows, RowFactor{1, 0}));
    simd_.softmax(target, target, block.rows, keys.size(), softmax_->nan_to_zero,
                  softmax_->masked_to_zero, factors + done);
  });
}

void AttentionSteps::store(const Group& group, Range queries, float* sums,
                           const RowFactor* factors) const {
  alignas(kAlignment) std::array<float, kMaxRows * kMaxLanes> splats;
  for (int64_t row = 0; row < queries.size(); ++row)
    std::fill_n(&splats[row * kMaxLanes], kMaxLanes, factors[row].scale);
  for_each_block(
      group, queries, kMaxRows, {0, 0}, [&](const Block& rows, int64_t flat, int64_t done) {
        const Block block = result_block(group, rows, flat);
        std::array operands{tile_of(sums, done, block.columns), tile_of(splats.data(), done, 1)};
        operands[1].is_splat = true;
        const Tile direct = result_.in_place(block);
        const Tile& to = direct.data != nullptr ? direct : operands[0];
        simd_.chain(to, operands.data(), std::array{Link::mul}, block.rows, block.columns);
        result_.store(block, to, block.columns);
      });
}

}  // namespace anyshape::cpu
