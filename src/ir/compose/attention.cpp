#include "ir/compose/attention.h"

#include <cfloat>

#include "base/error.h"
#include "ir/index_map.h"
#include "ir/ops/rows.h"

namespace anyshape {

using sym::Int;

Value* split_heads(Builder& b, Value* x, const Int& heads) {
  if (x->rank() != 3)
    fail("It needs 3 axes to split heads from, but got {}.", to_string(x->type()));
  b.require(heads > 0, "needs at least one head");
  b.require(mod(x->dim(2), heads) == 0, "cannot share a width of {} among {} heads",
            {x->dim(2), heads});
  return b.transpose(b.reshape(x, {x->dim(0), x->dim(1), heads, floor_div(x->dim(2), heads)}),
                     {0, 2, 1, 3});
}

Value* merge_heads(Builder& b, Value* x) {
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {x->dim(0), x->dim(2), x->dim(1) * x->dim(3)});
}

Value* rotate_pairs(Builder& b, Value* x, Value* cos, Value* sin, bool interleaved) {
  const Int pairs = cos->dim(2);
  b.require(2 * pairs <= x->dim(3), "cannot turn {} pairs in a head of width {}",
            {pairs, x->dim(3)});
  const std::vector<Value*> parts = b.split(b.widen(x), 3, {2 * pairs, x->dim(3) - 2 * pairs});
  const Term first(b, b.slice(parts[0], 3, 0, pairs, interleaved ? 2 : 1));
  const Term second(b, b.slice(parts[0], 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1));
  const auto for_each_head = [&](Value* table) {
    return Term(b, b.broadcast_to(b.unsqueeze(b.cast(table, first->dtype()), {1}), first->shape()));
  };
  const Term c = for_each_head(cos);
  const Term s = for_each_head(sin);
  const int64_t pair_axis = interleaved ? 4 : 3;
  Value* turned = b.concat({b.unsqueeze((first * c - second * s).value(), {pair_axis}),
                            b.unsqueeze((first * s + second * c).value(), {pair_axis})},
                           pair_axis);
  return b.cast(b.concat({b.reshape(turned, parts[0]->shape()), parts[1]}, 3), x->dtype());
}

Term soft_cap(const Term& scores, double cap) {
  return cap > 0 ? (scores / cap)(Fn::tanh)*cap : scores;
}

double lowest_score(DType dtype) { return dtype == DType::f64 ? -DBL_MAX : -FLT_MAX; }

Attention::Attention(Builder& b, Value* q, Value* k, Value* v, DType dtype) : b_(b) {
  if (q->rank() != 4 || k->rank() != 4 || v->rank() != 4)
    fail("It needs queries, keys and values with 4 axes.");
  b.require(k->dim(1) == v->dim(1), "has {} key heads, but {} value heads", {k->dim(1), v->dim(1)});
  b.require(k->dim(2) == v->dim(2), "has {} keys, but {} values", {k->dim(2), v->dim(2)});
  shares_heads_ = !b.facts().proves_equal(q->dim(1), k->dim(1));
  if (shares_heads_) {
    b.require(k->dim(1) > 0 && mod(q->dim(1), k->dim(1)) == 0,
              "cannot share {} key heads among {} query heads", {k->dim(1), q->dim(1)});
  }
  key_heads_ = k->dim(1);
  shape_ = {q->dim(0), q->dim(1), q->dim(2), k->dim(2)};
  const auto shared = [&](Value* x) {
    x = b.broadcast_to(b.cast(x, dtype), with_dim(x->shape(), 0, q->dim(0)));
    return shares_heads_ ? b.unsqueeze(x, {2}) : x;
  };
  q_ = group_heads(b.cast(q, dtype));
  k_ = shared(k);
  v_ = shared(v);
}

Value* Attention::group_heads(Value* x) const {
  if (!shares_heads_) return x;
  const Int group = floor_div(shape_[1], key_heads_);
  const Shape at = index_range(0, 5);
  return b_.view(x, {x->dim(0), key_heads_, group, x->dim(2), x->dim(3)},
                 {at[0], at[1] * group + at[2], at[3], at[4]});
}

Term Attention::scores(std::optional<double> scale) const {
  const Term products(b_, b_.matmul(q_, b_.move_axis(k_, k_->rank() - 1, k_->rank() - 2)));
  return scale ? products * *scale
               : products / Term(b_, b_.size(q_->dim(-1), q_->dtype()))(Fn::sqrt);
}

Term Attention::fit(Value* x) const { return {b_, group_heads(b_.broadcast_to(x, shape_))}; }

Term Attention::causal_mask(const Int& past) const {
  const Term last_visible =
      Term(b_, b_.unsqueeze(b_.iota(shape_[2]), {1})) + Term(b_, b_.size(past));
  return fit((Term(b_, b_.iota(shape_[3])) <= last_visible).value());
}

Term Attention::softmax(const Term& scores) const {
  return {b_, b_.add(Softmax(), {scores.value()})};
}

Term Attention::mix(const Term& weights) const { return {b_, b_.matmul(weights.value(), v_)}; }

Value* Attention::by_head(const Term& x) const {
  return b_.reshape(x.value(), with_dim(shape_, 3, x->dim(-1)));
}

Value* Attention::merged(const Term& x) const {
  return b_.reshape(b_.move_axis(x.value(), x->rank() - 2, 1),
                    {shape_[0], shape_[2], shape_[1] * x->dim(-1)});
}

}  // namespace anyshape
