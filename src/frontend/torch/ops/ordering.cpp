#include "ir/compose/ordering.h"

#include "frontend/torch/registry.h"

namespace anyshape::torch {
namespace {

/// The values and their positions.
std::vector<Value*> sort_first(Builder& b, const AtenNode& node,
                               const std::optional<sym::Int>& count, bool descending) {
  node.ignore({"stable", "sorted"});
  Value* x = with_an_axis(b, node.self());
  const int64_t axis = node.axis("dim", -1);
  Value* order = arg_sort(b, x, axis, count.value_or(x->dim(axis)), descending);
  return {b.take_along(x, order, axis), order};
}

template <bool kConsecutive>
Outputs convert_unique(Builder& b, const AtenNode& node) {
  node.ignore({"sorted"});
  if (node.has("dim")) decline("It works along an axis.");
  Value* x = b.reshape(node.self(), {sym::product(node.self()->shape())});
  const auto consecutive = [&] {
    const Runs runs = find_runs(b, x);
    return Unique{runs.starts, runs.numbers, runs.lengths};
  };
  const Unique found = kConsecutive ? consecutive() : unique(b, x);
  return std::vector{
      b.take(x, found.first, 0),
      node.flag("return_inverse") ? b.reshape(found.inverse, node.self()->shape()) : nullptr,
      node.flag("return_counts") ? found.counts : nullptr};
}

}  // namespace

Converters ordering_converters() {
  using N = const AtenNode&;
  return {
      {"argsort",
       [](Builder& b, N n) -> Outputs { return sort_first(b, n, {}, n.flag("descending"))[1]; }},
      {"sort",
       [](Builder& b, N n) -> Outputs { return sort_first(b, n, {}, n.flag("descending")); }},
      {"topk",
       [](Builder& b, N n) -> Outputs {
         return sort_first(b, n, n.size("k"), n.flag("largest", true));
       }},
      {"_unique _unique2", convert_unique<false>},
      {"unique_consecutive", convert_unique<true>, Aliases::never, "Along an axis"},
  };
}

}  // namespace anyshape::torch
