// Where an attention kernel finds the tokens of an example, and the keys that a query may see.
#pragma once

#include <optional>

#include "cpu/tile.h"
#include "ir/ops/attention.h"
#include "plan/backend.h"

namespace anyshape::cpu {

/// Positions along the queries or the keys.
struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// The layout of an operand as if it were padded. The examples of a packed one then lie on each
/// other, and differ only in their shifts.
Layout padded_layout(const Job& job, const Value* x);
Layout padded_result(const Job& job, const AttentionParts& parts);

/// The spans and the ranges of keys, as the loops over the scores walk them.
class AttentionExtents {
 public:
  /// The positions that exist, and what to add to one to get its row in each operand.
  struct Example {
    Range queries;
    Range keys;
    int64_t query_shift = 0;
    int64_t key_shift = 0;
    int64_t value_shift = 0;
  };

  AttentionExtents(const AttentionParts& parts, const Job& job, SizeProgram& sizes, Loops& loops);

  /// The streams that move from one example to the next.
  std::vector<Loops::Stream> streams() const;
  bool has_ranges() const { return ranges_.has_value(); }
  /// Throws Error if its span is out of bounds.
  Example example(const Block& head) const;
  /// Widens `seen` to cover the keys that the block's queries may see.
  void cover(const Block& block, Range& seen) const;

 private:
  std::optional<Access> spans_;
  std::optional<Access> ranges_;
  Slot span_stride_{};
  /// How many rows the queries, keys, values and result have, for those that are packed.
  std::array<std::optional<Slot>, 4> packed_rows_;
};

}  // namespace anyshape::cpu
