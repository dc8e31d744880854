#include "plan/growth.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/ops/layout.h"

namespace anyshape {

Type Growth::input_memory() const {
  const Value* x = concat->input(0);
  return {x->dtype(), with_dim(x->shape(), axis, max(room, x->dim(axis)))};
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
    const auto input = concat != nullptr ? free_inputs.find(y->operand(0)) : free_inputs.end();
    // An input of fixed length can never be given the output.
    if (input == free_inputs.end() || y->operand(0)->dim(concat->axis).is_constant()) continue;
    growths.push_back({input->second, i, concat->axis, y->node(),
                       sym::symbol(fmt::format("$room{}", i)),
                       sym::symbol(fmt::format("$spare{}", i))});
    free_inputs.erase(input);
  }
  return growths;
}

}  // namespace anyshape
