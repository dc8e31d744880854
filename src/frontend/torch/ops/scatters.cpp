// Operators that write at positions that come from data.
#include <algorithm>

#include "frontend/torch/ops/advanced_index.h"
#include "frontend/torch/registry.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape::torch {
namespace {

/// For bool, a sum is an "or" and a product is an "and".
Fn combining(Fn fn, DType dtype) {
  if (dtype != DType::boolean || (fn != Fn::add && fn != Fn::mul)) return fn;
  return fn == Fn::add ? Fn::max : Fn::min;
}

/// Drops the leading axes of size 1 that values may have beyond the rank they are broadcast to.
Value* fit_values(Builder& b, Value* values, const Shape& shape, DType dtype) {
  return b.broadcast_to(
      b.squeeze(b.cast(values, dtype), axes_between(0, values->rank() - std::ssize(shape))), shape);
}

Outputs convert_index_put(Builder& b, const AtenNode& node) {
  node.ignore({"unsafe"});
  Value* x = node.self();
  Value* values = node.value("values");
  const std::vector<Value*> given = node.values("indices");
  const Fn fn = node.flag("accumulate") ? combining(Fn::add, x->dtype()) : Scatter::kReplace;
  const int64_t leading = std::ssize(given) - 1;
  if (leading >= 0 && std::ranges::count(given, nullptr) == leading && is_mask(given.back()) &&
      fn == Scatter::kReplace && sym::product(values->shape()).is(1)) {
    // One value under one mask needs no positions, and so no size from data.
    Value* mask = given.back();
    require_fit(b, mask, x, leading);
    mask =
        b.unsqueeze(b.cast(mask, DType::boolean), axes_between(mask->rank(), x->rank() - leading));
    return b.apply(Fn::select, {mask, fit_values(b, values, {}, x->dtype()), x});
  }
  const AdvancedIndex at(b, x, given);
  return b.scatter(x, fit_values(b, values, at.shape, x->dtype()), at.index, at.by_axis, fn);
}

/// Writes `updates` at `index` along an axis, as the node's "reduce" and "include_self" say.
Value* put_reducing(Builder& b, const AtenNode& node, Value* x, Value* index, Value* updates,
                    int64_t axis, std::string_view reduce, bool wraps) {
  static const std::map<std::string_view, Fn> kFunctions{
      {"", Scatter::kReplace}, {"add", Fn::add},  {"sum", Fn::add},  {"mean", Fn::add},
      {"multiply", Fn::mul},   {"prod", Fn::mul}, {"amax", Fn::max}, {"amin", Fn::min}};
  reduce = node.string("reduce", reduce);
  if (!kFunctions.contains(reduce)) decline("Its reduction is unknown.");
  const DType dtype = x->dtype();
  const Fn fn = combining(kFunctions.at(reduce), dtype);
  const auto put = [&](Value* table, Value* values, Fn with) {
    return b.put_along(table, index, b.broadcast_to(values, index->shape()), axis, with, wraps);
  };
  const bool includes_self = node.flag("include_self", true);
  // A fold of nothing is the function's identity.
  if (!includes_self)
    x = put(x, b.reshape(b.add(Reduce(fn, 0), {b.filled({0}, 0, dtype)}), {}), Scatter::kReplace);
  x = put(x, b.cast(updates, dtype), fn);
  if (reduce != "mean") return x;
  Value* counts =
      put(b.filled(x->shape(), includes_self ? 1 : 0, dtype), b.scalar(1, dtype), Fn::add);
  return b.apply(is_float(dtype) ? Fn::div : Fn::floor_div, {x, b.apply(Fn::max, counts, 1)});
}

template <bool kAdds>
Outputs convert_scatter(Builder& b, const AtenNode& node) {
  node.ignore({"reduce", "include_self"});
  Value* x = with_an_axis(b, node.self());
  Value* index = with_an_axis(b, node.value("index"));
  Value* updates = node.value(3);
  const int64_t axis = node.axis("dim");
  if (sym::product(index->shape()).is(0)) return x;
  // The source may be larger than the index.
  for (int64_t other = 0; other < updates->rank(); ++other) {
    if (updates->rank() != index->rank()) fail("It needs a source of its index's rank.");
    b.require(index->dim(other) <= updates->dim(other),
              "has {} indices along axis {}, but only {} values",
              {index->dim(other), other, updates->dim(other)});
    updates = b.slice(updates, other, 0, index->dim(other));
  }
  return put_reducing(b, node, x, index, updates, axis, kAdds ? "add" : "", false);
}

enum class ByIndex : uint8_t { copy, add, fill };

template <ByIndex kKind>
Outputs convert_by_index(Builder& b, const AtenNode& node) {
  Value* x = with_an_axis(b, node.self());
  const int64_t axis = node.axis("dim");
  Value* index = b.reshape(node.value("index"), {sym::product(node.value("index")->shape())});
  const Shape shape = with_dim(x->shape(), axis, index->dim(0));
  Value* updates = node.has("alpha") ? (node.term(3) * node.term("alpha")).value() : node.value(3);
  if (kKind != ByIndex::fill) {
    updates = with_an_axis(b, updates);
    if (updates->rank() != x->rank()) fail("It needs a source of its input's rank.");
    for (int64_t other = 0; other < x->rank(); ++other) {
      b.require(updates->dim(other) == shape[other],
                "needs a source of size {} along axis {}, but has {}",
                {shape[other], other, updates->dim(other)});
    }
  }
  return put_reducing(b, node, x, b.view(index, shape, {index_symbol(axis)}), updates, axis,
                      kKind == ByIndex::add ? "add" : "", kKind == ByIndex::fill);
}

Outputs convert_masked_scatter(Builder& b, const AtenNode& node) {
  const Shape shape = b.broadcast_shapes(node.self()->shape(), node.value("mask")->shape());
  const sym::Int total = sym::product(shape);
  const Term mask(b, b.reshape(b.broadcast_to(node.value("mask"), shape), {total}));
  // The source gets a first element for the positions that take none. Too short a one fails the
  // lookup.
  Value* source = b.reshape(node.value("source"), {sym::product(node.value("source")->shape())});
  source = b.concat({b.filled({1}, 0, source->dtype()), source}, 0);
  const Term taken(b, b.take(source, b.add(Scan(Fn::add), {mask.to(DType::i64).value()}), 0));
  return b.reshape(
      where(mask, taken, Term(b, b.reshape(b.broadcast_to(node.self(), shape), {total}))).value(),
      shape);
}

}  // namespace

Converters scatter_converters() {
  return {
      {"index_add", convert_by_index<ByIndex::add>},
      {"index_copy index_reduce", convert_by_index<ByIndex::copy>},
      {"index_fill", convert_by_index<ByIndex::fill>},
      {"index_put _index_put_impl _unsafe_index_put", convert_index_put, Aliases::never,
       "With a boolean scalar as an index"},
      {"masked_scatter", convert_masked_scatter},
      {"scatter scatter_reduce", convert_scatter<false>},
      {"scatter_add", convert_scatter<true>},
  };
}

}  // namespace anyshape::torch
