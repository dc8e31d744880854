#include <cmath>

#include "frontend/torch/registry.h"
#include "ir/compose/ordering.h"
#include "ir/ops.h"

namespace anyshape::torch {
namespace {

using Reducer = Value* (*)(Builder&, const AtenNode&, Value* x, const Axes&);

/// No axes means all of them.
Axes reduced_axes(const AtenNode& node) {
  const int64_t rank = std::max<int64_t>(node.self()->rank(), 1);
  const Axes given = to_axes(node.integers("dim"), rank);
  return given.empty() ? all_axes(rank) : given;
}

Value* finish(Builder& b, const AtenNode& node, Value* result, const Axes& axes) {
  return node.flag("keepdim") ? result : b.squeeze(result, axes);
}

template <Reducer kReduce>
Outputs reduction(Builder& b, const AtenNode& node) {
  const Axes axes = reduced_axes(node);
  return finish(b, node, kReduce(b, node, with_an_axis(b, node.self()), axes), axes);
}

/// A "dtype" argument converts the input first.
Value* converted(Builder& b, const AtenNode& node, Value* x) {
  return b.cast(b.cast(x, node.result_type()), node.compute_type());
}

template <Fn kFn>
Value* total(Builder& b, const AtenNode& node, Value* x, const Axes& axes) {
  return b.reduce(kFn, converted(b, node, x), axes);
}

Value* mean(Builder& b, const AtenNode& node, Value* x, const Axes& axes) {
  return b.mean(converted(b, node, x), axes);
}
Value* log_sum_exp(Builder& b, const AtenNode& node, Value* x, const Axes& axes) {
  return b.log_sum_exp(converted(b, node, x), axes);
}

template <Fn kFn>
Value* extreme(Builder& b, const AtenNode& /*node*/, Value* x, const Axes& axes) {
  for (const int64_t axis : axes)
    b.require(x->dim(axis) > 0, "has no answer for axis {}, which is empty", {axis});
  return b.reduce(kFn, x, axes);
}

Value* count_nonzero(Builder& b, const AtenNode& /*node*/, Value* x, const Axes& axes) {
  return b.reduce(Fn::add, b.cast(b.cast(x, DType::boolean), DType::i64), axes);
}

/// For these two alone, an empty list of axes means none.
template <Fn kFn>
Outputs convert_any_or_all(Builder& b, const AtenNode& node) {
  const Axes axes = node.has("dim") && node.integers("dim").empty() ? Axes() : reduced_axes(node);
  return finish(b, node, b.reduce(kFn, b.cast(with_an_axis(b, node.self()), DType::boolean), axes),
                axes);
}

template <bool kRoot>
Value* spread(Builder& b, const AtenNode& node, Value* x, const Axes& axes) {
  Value* variance = b.variance(converted(b, node, x), axes,
                               node.real("correction", node.flag("unbiased", true) ? 1 : 0));
  return kRoot ? b.apply(Fn::sqrt, {variance}) : variance;
}

template <Reducer kFirst, Reducer kSecond>
Outputs both(Builder& b, const AtenNode& node) {
  return std::vector{reduction<kFirst>(b, node).values[0], reduction<kSecond>(b, node).values[0]};
}

Value* p_norm(Builder& b, Value* x, const Axes& axes, double p) {
  const Term size = Term(b, x)(Fn::abs);
  const auto sum = [&](const Term& terms) {
    return Term(b, b.reduce(Fn::add, terms.value(), axes));
  };
  if (std::isinf(p))
    return Term(b, b.reduce(p > 0 ? Fn::max : Fn::min, size.value(), axes))(Fn::max, 0).value();
  if (p == 0) return sum(size.to(DType::boolean).to(x->dtype())).value();
  if (p == 2) return sum(Term(b, x) * Term(b, x))(Fn::sqrt).value();
  return sum(size(Fn::pow, p))(Fn::pow, 1 / p).value();
}

Value* norm(Builder& b, const AtenNode& node, Value* x, const Axes& axes) {
  return p_norm(b, converted(b, node, x), axes, node.real("ord", node.real("p", 2)));
}

/// Between the rows of [..., m, k] and [..., n, k].
Value* distances(Builder& b, Value* x, Value* y, double p) {
  if (x->rank() < 2 || y->rank() < 2) fail("It needs matrices.");
  b.require(x->dim(-1) == y->dim(-1), "cannot compare rows of lengths {} and {}",
            {x->dim(-1), y->dim(-1)});
  Value* gaps =
      b.apply(Fn::sub, {b.unsqueeze(x, {x->rank() - 1}), b.unsqueeze(y, {y->rank() - 2})});
  return b.squeeze(p_norm(b, gaps, {gaps->rank() - 1}, p), {gaps->rank() - 1});
}

Outputs convert_cdist(Builder& b, const AtenNode& node) {
  node.ignore({"compute_mode"});
  return distances(b, node.term(0).value(), node.term(1).value(), node.real("p", 2));
}

Outputs convert_pdist(Builder& b, const AtenNode& node) {
  Value* all = distances(b, node.term(0).value(), node.term(0).value(), node.real("p", 2));
  if (all->rank() != 2) fail("It needs a matrix.");
  const sym::Int n = all->dim(0);
  Value* above = b.reshape(
      b.triangle(b.filled(all->shape(), 1, DType::boolean), b.size(sym::Int(1)), true), {n * n});
  return b.take(b.reshape(all, {n * n}), b.add(ArgNonzero(floor_div(n * (n - 1), 2)), {above}), 0);
}

Outputs convert_cosine_similarity(Builder& b, const AtenNode& node) {
  const Shape shape = b.broadcast_shapes(node.self()->shape(), node.value(1)->shape());
  const Axes axis{to_axis(node.integer("dim", 1), std::max<int64_t>(std::ssize(shape), 1))};
  const auto unit = [&](int position) {
    const Term x(b, with_an_axis(b, b.broadcast_to(node.term(position).value(), shape)));
    return x / Term(b, p_norm(b, x.value(), axis, 2))(Fn::max, node.term("eps", 1e-8));
  };
  return b.squeeze(b.reduce(Fn::add, (unit(0) * unit(1)).value(), axis), axis);
}

template <bool kGreatest>
Outputs convert_arg_extreme(Builder& b, const AtenNode& node) {
  Value* x = with_an_axis(b, node.self());
  const Axes axes = reduced_axes(node);
  if (node.has("dim")) return finish(b, node, arg_extreme(b, x, axes[0], kGreatest), axes);
  return finish(b, node,
                b.reshape(arg_extreme(b, b.reshape(x, {sym::product(x->shape())}), 0, kGreatest),
                          Shape(x->rank(), 1)),
                axes);
}

/// Of two tensors, of one, or along an axis with the positions.
template <Fn kFn>
Outputs convert_max_or_min(Builder& b, const AtenNode& node) {
  if (node.has("other")) return node.term(0)(kFn, node.term("other"));
  return std::vector{reduction<extreme<kFn>>(b, node).values[0],
                     convert_arg_extreme<kFn == Fn::max>(b, node).values[0]};
}

template <Fn kFn>
Outputs convert_scan(Builder& b, const AtenNode& node) {
  const int64_t axis = node.axis("dim");
  return b.over_axes(Scan(kFn), converted(b, node, with_an_axis(b, node.self())), axis, axis + 1);
}

Outputs convert_diff(Builder& b, const AtenNode& node) {
  const int64_t axis = to_axis(node.integer("dim", -1), node.self()->rank());
  std::vector<Value*> parts;
  for (const char* name : {"prepend", "self", "append"}) {
    if (node.has(name)) parts.push_back(b.cast(node.value(name), node.result_type()));
  }
  const int64_t order = node.integer("n", 1);
  Value* x = order > 0 ? b.concat(parts, axis) : node.self();
  for (int64_t i = 0; i < order; ++i) {
    x = b.apply(x->dtype() == DType::boolean ? Fn::logical_xor : Fn::sub,
                {b.slice_clamped(x, axis, 1, INT64_MAX, 1), b.slice_clamped(x, axis, 0, -1, 1)});
  }
  return x;
}

}  // namespace

Converters reduction_converters() {
  return {
      {"all", convert_any_or_all<Fn::min>},
      {"amax", reduction<extreme<Fn::max>>},
      {"amin", reduction<extreme<Fn::min>>},
      {"aminmax", both<extreme<Fn::min>, extreme<Fn::max>>},
      {"any", convert_any_or_all<Fn::max>},
      {"argmax", convert_arg_extreme<true>},
      {"argmin", convert_arg_extreme<false>},
      {"cdist _cdist_forward", convert_cdist},
      {"cosine_similarity", convert_cosine_similarity},
      {"count_nonzero", reduction<count_nonzero>},
      {"cumprod", convert_scan<Fn::mul>},
      {"cumsum", convert_scan<Fn::add>},
      {"diff", convert_diff},
      {"linalg_vector_norm norm", reduction<norm>},
      {"logsumexp", reduction<log_sum_exp>},
      {"max", convert_max_or_min<Fn::max>},
      {"mean", reduction<mean>},
      {"min", convert_max_or_min<Fn::min>},
      {"pdist _pdist_forward", convert_pdist},
      {"prod", reduction<total<Fn::mul>>},
      {"std", reduction<spread<true>>},
      {"std_mean", both<spread<true>, mean>},
      {"sum", reduction<total<Fn::add>>},
      {"var", reduction<spread<false>>},
      {"var_mean", both<spread<false>, mean>},
  };
}

}  // namespace anyshape::torch
