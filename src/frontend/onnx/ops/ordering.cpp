// Operators that sort, search, or keep as many elements as the data says.
#include "ir/compose/ordering.h"

#include <cmath>

#include "base/hash.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/control_flow.h"
#include "ir/compose/random.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

Value* flat(Builder& b, Value* x) { return b.reshape(x, {sym::product(x->shape())}); }

template <bool kGreatest>
Outputs convert_arg_extreme(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const int64_t axis = to_axis(node.int_attribute("axis", 0), x->rank());
  Value* position = node.int_attribute("select_last_index", 0) == 0
                        ? arg_extreme(b, x, axis, kGreatest)
                        : b.apply(Fn::sub, {b.size(x->dim(axis) - 1),
                                            arg_extreme(b, b.flip(x, axis), axis, kGreatest)});
  return node.int_attribute("keepdims", 1) != 0 ? position : b.squeeze(position, {axis});
}

Outputs convert_top_k(Builder& b, const OnnxNode& node) {
  node.ignore({"sorted"});
  Value* x = node.input(0);
  const int64_t axis = to_axis(node.int_attribute("axis", -1), x->rank());
  const Int count = node.has("k") ? node.int_attribute("k") : b.sizes_of(node.scalar(1).value())[0];
  Value* order = arg_sort(b, x, axis, count, node.int_attribute("largest", 1) != 0);
  return std::vector{b.take_along(x, order, axis), order};
}

Outputs convert_nonzero(Builder& b, const OnnxNode& node) {
  std::vector<Value*> rows =
      nonzero(b, node.input(0)->rank() == 0 ? flat(b, node.input(0)) : node.input(0));
  for (Value*& row : rows) row = b.unsqueeze(row, {0});
  return b.concat(rows, 0);
}

Outputs convert_compress(Builder& b, const OnnxNode& node) {
  Value* x = node.has("axis") ? node.input(0) : flat(b, node.input(0));
  const int64_t axis = to_axis(node.int_attribute("axis", 0), x->rank());
  return b.take(x, nonzero(b, b.slice_clamped(flat(b, node.input(1)), 0, 0, x->dim(axis), 1))[0],
                axis);
}

Outputs convert_unique(Builder& b, const OnnxNode& node) {
  Value* x = node.has("axis") ? node.input(0) : flat(b, node.input(0));
  const int64_t axis = to_axis(node.int_attribute("axis", 0), x->rank());
  Unique found = unique(b, b.move_axis(x, axis, 0));
  if (node.int_attribute("sorted", 1) == 0) {
    Value* order = arg_sort(b, found.first, 0, found.first->dim(0), false);
    Value* places = b.put_along(order, order, b.iota(order->dim(0)), 0, Scatter::kReplace);
    found = {b.take(found.first, order, 0), b.take(places, found.inverse, 0),
             b.take(found.counts, order, 0)};
  }
  return std::vector{b.take(x, found.first, axis), found.first, found.inverse, found.counts};
}

/// Each draw searches the running total of the chances for a random share of the whole.
Outputs convert_multinomial(Builder& b, const OnnxNode& node) {
  const Term logits = node.term(0).to(DType::f64);
  const DType dtype = to_dtype(node.int_attribute("dtype", 6));
  if (logits->rank() != 2 || (dtype != DType::i32 && dtype != DType::i64))
    fail("It needs a matrix, and gives int32 or int64.");
  b.require(logits->dim(1) > 0, "has no classes to draw from");
  Value* seed = node.has("seed")
                    ? b.size(Int(sym::encode_real(node.float_attribute("seed"))), DType::u64)
                    : b.add(Seed());
  const Term shares = random_uniform(b, {logits->dim(0), node.int_attribute("sample_size", 1), 1},
                                     seed, node.has("seed") ? 0 : hash_bytes(node.first_output()));
  const Term totals(b,
                    b.unsqueeze(b.add(Scan(Fn::add), {b.add(Softmax(), {logits.value()})}), {1}));
  const Term whole(b, b.slice(totals.value(), 2, logits->dim(1) - 1, 1));
  return b.squeeze(b.reduce(Fn::add, (totals < shares * whole).to(dtype).value(), {2}), {2});
}

/// Intersection over union of boxes [..., 4], each its two low and then its two high coordinates.
Term overlap(Builder& b, Value* first, Value* second) {
  const int64_t last = first->rank() - 1;
  const auto low = [&](Value* boxes) { return Term(b, b.slice(boxes, last, 0, 2)); };
  const auto high = [&](Value* boxes) { return Term(b, b.slice(boxes, last, 2, 2)); };
  const auto area = [&](const Term& sides) {
    return Term(b, b.squeeze(b.reduce(Fn::mul, sides.value(), {last}), {last}));
  };
  const Term shared =
      area((high(first)(Fn::min, high(second)) - low(first)(Fn::max, low(second)))(Fn::max, 0));
  return shared / (area(high(first) - low(first)) + area(high(second) - low(second)) - shared);
}

/// Each step takes the best box that is left in every batch and class at once.
Outputs convert_non_max_suppression(Builder& b, const OnnxNode& node) {
  Value* boxes = node.input(0);
  Value* scores = node.input(1);
  if (boxes->rank() != 3 || scores->rank() != 3) fail("It needs boxes and scores with 3 axes.");
  b.require(boxes->dim(0) == scores->dim(0) && boxes->dim(1) == scores->dim(2),
            "has {} boxes, but scores for {}", {boxes->dim(1), scores->dim(2)});
  const std::vector<Value*> halves = b.split(boxes, 2, {2, 2});
  const Term p(b, halves[0]);
  const Term q(b, halves[1]);
  boxes = node.int_attribute("center_point_box", 0) != 0
              ? b.concat({(p - q / 2).value(), (p + q / 2).value()}, 2)
              : b.concat({p(Fn::min, q).value(), p(Fn::max, q).value()}, 2);
  const auto option = [&](size_t input, double fallback, DType dtype) {
    return node.optional_input(input) != nullptr ? node.scalar(input).value()
                                                 : b.scalar(fallback, dtype);
  };
  const auto goes_on = [](Builder& inner, Value* is_left, Value* allowed) {
    return inner.apply(Fn::logical_and,
                       {inner.reshape(inner.reduce(Fn::max, is_left, {0, 1, 2}), {}),
                        (Term(inner, allowed) > 0).value()});
  };
  Value* is_left = b.apply(Fn::less, {option(4, -HUGE_VAL, scores->dtype()), scores});
  Value* allowed = option(2, 0, DType::i64);
  const std::vector<Value*> results = repeat(
      b, goes_on(b, is_left, allowed), {is_left, allowed},
      {boxes, scores, option(3, 0, boxes->dtype())},
      [&](Builder& inner, const std::vector<Value*>& v) {
        const Term left(inner, v[0]);
        const Term best(
            inner, arg_extreme(inner, where(left, Term(inner, v[3]), -HUGE_VAL).value(), 2, true));
        Value* chosen = inner.index(v[2], {best.value()}, 1);
        const Term is_other = !Term(inner, inner.iota(left->dim(2)))(Fn::equal, best);
        Value* next = left(Fn::logical_and, is_other)(
                          Fn::logical_and,
                          !(overlap(inner, chosen, inner.unsqueeze(v[2], {1})) > Term(inner, v[4])))
                          .value();
        Value* fewer = (Term(inner, v[1]) - 1).value();
        return std::vector{goes_on(inner, next, fewer), next, fewer,
                           where(Term(inner, inner.reduce(Fn::max, v[0], {2})), best, -1).value()};
      });
  // [batch, class, step], with -1 where nothing was left.
  Value* picks = b.move_axis(b.squeeze(results[2], {3}), 0, 2);
  std::vector<Value*> columns = nonzero(b, (Term(b, picks) >= 0).value());
  columns[2] = b.index(picks, columns, 0);
  for (Value*& column : columns) column = b.unsqueeze(column, {1});
  return b.concat(columns, 1);
}

}  // namespace

Converters ordering_converters() {
  return {
      {"ArgMax", convert_arg_extreme<true>},
      {"ArgMin", convert_arg_extreme<false>},
      {"Compress", convert_compress},
      {"Multinomial", convert_multinomial},
      {"NonMaxSuppression", convert_non_max_suppression},
      {"NonZero", convert_nonzero},
      {"TopK", convert_top_k},
      {"Unique", convert_unique},
  };
}

}  // namespace anyshape::onnx
