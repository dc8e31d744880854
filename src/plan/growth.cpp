#include "plan/growth.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/index_map.h"
#include "ir/ops/layout.h"

namespace anyshape {
namespace {

/// The value of which `x` is the first part along an axis. That may be `x` itself.
const Value* whole_of(const Value* x, int64_t axis) {
  const auto* view = x->made_by<View>();
  const Value* whole = view != nullptr ? x->operand(0) : x;
  if (whole == x || whole->rank() != x->rank()) return x;
  for (int64_t i = 0; i < x->rank(); ++i) {
    if (!same(view->index[i], x->dim(i).is(1) ? sym::Int(0) : index_symbol(i)) ||
        (i != axis && !same(x->dim(i), whole->dim(i))))
      return x;
  }
  return whole;
}

}  // namespace

Type Growth::input_memory() const {
  return {past->dtype(), with_dim(past->shape(), axis, max(room, past->dim(axis)))};
}

Type Growth::output_memory() const {
  // Growing by half copies each element a constant number of times.
  constexpr int64_t kLeastSpare = 32;
  const sym::Int fresh =
      length() + select(wants_spare > 0, floor_div(length(), 2) + kLeastSpare, 0);
  const Value* y = concat->output();
  return {y->dtype(), with_dim(y->shape(), axis, select(is_in_place(), room, fresh))};
}

std::vector<Growth> find_growths(const Graph& graph) {
  std::unordered_map<const Value*, size_t> free_inputs;
  for (size_t i = 0; i < graph.inputs().size(); ++i) free_inputs[graph.inputs()[i].value.get()] = i;
  std::vector<Growth> growths;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Value* y = graph.outputs()[i];
    const auto* concat = y->made_by<Concat>();
    if (concat == nullptr) continue;
    const auto input = free_inputs.find(whole_of(y->operand(0), concat->axis));
    // An input of fixed length can never be given the output.
    if (input == free_inputs.end() || input->first->dim(concat->axis).is_constant()) continue;
    growths.push_back({input->second, i, concat->axis, y->node(), input->first,
                       sym::symbol(fmt::format("$room{}", i)),
                       sym::symbol(fmt::format("$spare{}", i))});
    free_inputs.erase(input);
  }
  return growths;
}

}  // namespace anyshape
