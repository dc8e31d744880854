// Operators that read at positions that come from data.
#include <cmath>

#include "frontend/torch/ops/advanced_index.h"
#include "frontend/torch/registry.h"
#include "ir/compose/ordering.h"
#include "ir/ops.h"

namespace anyshape::torch {
namespace {

using sym::Int;

Value* flat(Builder& b, Value* x) { return b.reshape(x, {sym::product(x->shape())}); }

Outputs convert_index(Builder& b, const AtenNode& node) {
  const AdvancedIndex at(b, node.self(), node.values("indices"));
  return b.gather(node.self(), at.shape, at.index, at.by_axis);
}

Outputs convert_gather(Builder& b, const AtenNode& node) {
  node.ignore({"sparse_grad"});
  Value* x = with_an_axis(b, node.self());
  Value* index = with_an_axis(b, node.value("index"));
  const int64_t axis = node.axis("dim");
  // An index with no elements need not suit the tensor in any way.
  if (sym::product(index->shape()).is(0)) return b.filled(index->shape(), 0, x->dtype());
  return b.take_along(x, index, axis, false);
}

Outputs convert_take_along_dim(Builder& b, const AtenNode& node) {
  if (!node.has("dim")) return b.take(flat(b, node.self()), flat(b, node.value(1)), 0);
  Value* x = with_an_axis(b, node.self());
  Value* index = with_an_axis(b, node.value(1));
  const int64_t axis = node.axis("dim");
  if (index->rank() != x->rank()) fail("It needs indices of its input's rank.");
  const Shape others =
      b.broadcast_shapes(with_dim(x->shape(), axis, 1), with_dim(index->shape(), axis, 1));
  return b.take_along(b.broadcast_to(x, with_dim(others, axis, x->dim(axis))),
                      b.broadcast_to(index, with_dim(others, axis, index->dim(axis))), axis);
}

Outputs convert_embedding(Builder& b, const AtenNode& node) {
  node.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});
  if (node.self()->rank() == 0) fail("It needs a table.");
  return b.take(node.self(), node.value("indices"), 0, false);
}

Outputs convert_embedding_bag(Builder& b, const AtenNode& node) {
  node.ignore({"scale_grad_by_freq", "sparse"});
  enum Mode : uint8_t { sum, mean, maximum };
  const int64_t mode = node.integer("mode", sum);
  const DType dtype = node.compute_type();
  const Term ids = Term(b, node.value("indices")).to(DType::i64);
  Value* offsets = node.value("offsets");
  if (ids->rank() != 1 || offsets->rank() != 1 || node.self()->rank() != 2)
    decline("It needs a matrix, and vectors of indices and offsets.");
  const Int bags = offsets->dim(0) - (node.flag("include_last_offset") ? 1 : 0);
  b.require(bags >= 0, "needs at least one offset");

  // An element's bag is the number of offsets up to it, less one. Row 0 collects what is left out.
  Value* marks =
      b.put_along(b.filled({ids->dim(0) + 1}, 0, DType::i64), b.slice(offsets, 0, 0, bags),
                  b.filled({bags}, 1, DType::i64), 0, Fn::add, false);
  Term bag(b, b.slice(b.add(Scan(Fn::add), {marks}), 0, 0, ids->dim(0)));
  if (node.has("padding_idx")) {
    // A negative one counts from the end in the public operator, and means none in the private
    // ones.
    Int padding = node.size("padding_idx");
    if (!node.def().target.starts_with("aten._"))
      padding = select(padding < 0, padding + node.self()->dim(0), padding);
    bag = where(ids(Fn::equal, Term(b, b.size(padding))), 0, bag);
  }
  Term rows(b, b.take(node.term(0).value(), ids.value(), 0, false));
  if (node.has("per_sample_weights"))
    rows = rows * Term(b, b.unsqueeze(node.term("per_sample_weights").value(), {1}));
  const auto collect = [&](Value* values, Fn fn, double start) {
    Value* by_row = b.broadcast_to(b.unsqueeze(bag.value(), {1}), values->shape());
    return Term(b, b.slice(b.put_along(b.filled({bags + 1, values->dim(1)}, start, dtype), by_row,
                                       values, 0, fn),
                           0, 1, bags));
  };
  const Term count = collect(b.filled({ids->dim(0), 1}, 1, dtype), Fn::add, 0);
  if (mode == maximum) return where(count > 0, collect(rows.value(), Fn::max, -HUGE_VAL), 0);
  const Term total = collect(rows.value(), Fn::add, 0);
  return mode == mean ? total / count(Fn::max, 1) : total;
}

Outputs convert_masked_select(Builder& b, const AtenNode& node) {
  const Shape shape = b.broadcast_shapes(node.self()->shape(), node.value(1)->shape());
  return b.take(flat(b, b.broadcast_to(node.self(), shape)),
                nonzero(b, flat(b, b.broadcast_to(node.value(1), shape)))[0], 0);
}

Outputs convert_nonzero(Builder& b, const AtenNode& node) {
  std::vector<Value*> columns = nonzero(b, with_an_axis(b, node.self()));
  for (Value*& column : columns) column = b.unsqueeze(column, {1});
  return b.slice(b.concat(columns, 1), 1, 0, node.self()->rank());
}

Outputs convert_one_hot(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  Int classes = node.size("num_classes", -1);
  if (classes.is(-1)) classes = b.sizes_of(b.reduce(Fn::max, flat(b, x), {0}))[0] + 1;
  b.require(classes > 0, "cannot make {} classes", {classes});
  // Looking each class up is what checks it.
  return b.apply(Fn::equal,
                 {b.unsqueeze(b.take(b.iota(classes), x, 0, false), {x->rank()}), b.iota(classes)});
}

}  // namespace

Converters indexing_converters() {
  using N = const AtenNode&;
  return {
      {"embedding", convert_embedding},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", convert_embedding_bag,
       Aliases::never, "When the results for the backward pass are read"},
      {"gather", convert_gather},
      {"index _unsafe_index", convert_index, Aliases::never, "With a boolean scalar as an index"},
      {"index_select",
       [](Builder& b, N n) -> Outputs {
         return b.take(with_an_axis(b, n.self()), flat(b, n.value("index")), n.axis("dim"), false);
       }},
      {"masked_select", convert_masked_select},
      {"nonzero argwhere", convert_nonzero},
      {"nonzero_numpy",
       [](Builder& b, N n) -> Outputs { return nonzero(b, with_an_axis(b, n.self())); }},
      {"one_hot", convert_one_hot},
      {"take", [](Builder& b, N n) -> Outputs { return b.take(flat(b, n.self()), n.value(1), 0); }},
      {"take_along_dim", convert_take_along_dim},
  };
}

}  // namespace anyshape::torch
