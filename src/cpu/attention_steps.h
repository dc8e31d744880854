// The steps that attention takes on a few queries at a time.
#pragma once

#include "cpu/attention_operands.h"
#include "cpu/matrix.h"
#include "cpu/tile_program.h"
#include "ir/ops/rows.h"

namespace anyshape::cpu {

/// The loops run over the scores: heads outside, queries as rows and keys as columns.
class AttentionSteps {
 public:
  /// The most queries in one step.
  static constexpr int64_t kMaxRows = 8 * Product::kRows;

  /// The queries that share keys and values: those of a span, in one head after another.
  struct Group {
    Block head;
    int64_t first_outer;
    int64_t query_count;
    AttentionExtents::Example example;
  };
  /// Rows of floats, each padded to whole vectors.
  static Tile tile_of(float* rows, int64_t first, int64_t columns);

  AttentionSteps(const AttentionParts& parts, const KernelContext& context);

  const LeftMatrix& queries() const { return queries_; }
  const RightMatrix& keys() const { return keys_; }
  const RightMatrix& values() const { return values_; }
  int64_t depth(const Frame& frame) const { return frame[depth_]; }
  int64_t width(const Frame& frame) const { return frame[width_]; }
  int64_t group_count(const Frame& frame) const {
    return loops_.outer_count(frame) / frame[sharers_];
  }
  /// These two count the padding.
  int64_t most_queries(const Frame& frame) const { return loops_.rows(frame) * frame[sharers_]; }
  int64_t most_keys(const Frame& frame) const { return loops_.columns(frame); }
  /// Whether the weights for a part of the keys differ from the true ones by one factor.
  bool can_split_keys() const { return softmax_ != nullptr && !weigh_.needs_whole_rows(); }
  /// For weigh().
  sym::Int scratch_bytes() const;

  Group group(const Frame& frame, int64_t number) const;
  /// The keys of the example that these queries may see. It skips whole panels.
  Range find_seen(const Group& group, Range queries) const;
  /// Writes their offsets, and starts to fetch them and their results.
  void list_queries(const Group& group, Range queries, int64_t* offsets) const;
  /// Turns scores into weights in place, but for each row's factor.
  void weigh(const Group& group, Range queries, Range keys, float* scores, RowFactor* factors,
             std::byte* scratch) const;
  void store(const Group& group, Range queries, float* sums, const RowFactor* factors) const;

 private:
  template <class Visit>
  void for_each_block(const Group& group, Range queries, int64_t most, Range keys,
                      Visit visit) const;
  Block result_block(const Group& group, Block block, int64_t flat_row) const;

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
  const Softmax* softmax_;  // If that is the last step on the scores.
  TileProgram weigh_;
};

}  // namespace anyshape::cpu
