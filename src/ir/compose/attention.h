// The parts that attention operators are made of. Queries, keys and values are
// [batch, heads, length, width].
#pragma once

#include <optional>

#include "ir/compose/term.h"

namespace anyshape {

/// [batch, heads, length, width] from [batch, length, heads * width].
Value* split_heads(Builder& b, Value* x, const sym::Int& heads);
Value* merge_heads(Builder& b, Value* x);

/// Turns pairs among the first elements of each head. `cos` and `sin` are [batch, length, pairs].
Value* rotate_pairs(Builder& b, Value* x, Value* cos, Value* sin, bool interleaved);

/// Bounds scores smoothly to [-cap, cap]. A cap of 0 or less leaves them as they are.
Term soft_cap(const Term& scores, double cap);
/// The least finite number of a float32 or float64 type.
double lowest_score(DType dtype);

/// The two matmuls of attention. What the caller puts between them is fused with both.
///
/// Query heads that share a key head lie along an axis of their own, over which keys and values
/// broadcast with no copy. So whatever is combined with the scores has to go through `fit`.
class Attention {
 public:
  /// The work is done in `dtype`.
  Attention(Builder& b, Value* q, Value* k, Value* v, DType dtype);

  /// [batch, heads, queries, keys]
  const Shape& shape() const { return shape_; }
  /// With no scale, the products are divided by the root of the width.
  Term scores(std::optional<double> scale) const;
  /// Lays out like the scores a tensor that broadcasts to shape().
  Term fit(Value* x) const;
  /// Whether each key comes no later than each query, when `past` keys precede the first query.
  Term causal_mask(const sym::Int& past) const;
  Term softmax(const Term& scores) const;
  /// The values, summed by these weights.
  Term mix(const Term& weights) const;

  /// Scores, weights or a mix as [batch, heads, queries, last axis].
  Value* by_head(const Term& x) const;
  /// A mix as [batch, queries, heads * width].
  Value* merged(const Term& x) const;

 private:
  Value* group_heads(Value* x) const;

  Builder& b_;
  Shape shape_;
  sym::Int key_heads_;
  bool shares_heads_;
  Value* q_;
  Value* k_;
  Value* v_;
};

}  // namespace anyshape
