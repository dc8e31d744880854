#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// For y = mean(x) over the last axis: x.
Value* averaged(const Value* y) {
  const auto quotient = split_constant(y, Fn::div);
  const auto* sum = quotient ? quotient->first->made_by<Reduce>() : nullptr;
  if (sum == nullptr || sum->fn != Fn::add || sum->axis != y->rank() - 1) return nullptr;
  Value* x = quotient->first->operand(0);
  const std::optional<int64_t> count = x->dim(-1).constant();
  return count && static_cast<double>(*count) == quotient->second ? x : nullptr;
}

/// For y = sqrt(mean(x * x) + epsilon): epsilon.
std::optional<double> epsilon_of(const Value* y, const Value* x) {
  const auto shifted =
      y != nullptr && is(y, Fn::sqrt) ? split_constant(y->operand(0), Fn::add) : std::nullopt;
  const Value* square = shifted ? averaged(shifted->first) : nullptr;
  if (square == nullptr || !is(square, Fn::mul) || square->operand(0) != x ||
      square->operand(1) != x)
    return std::nullopt;
  return shifted->second;
}

/// For y = 1 / x: x.
const Value* inverted(const Value* y) {
  return y != nullptr && is(y, Fn::div) && uniform_value(y->operand(0)) == 1 ? y->operand(1)
                                                                             : nullptr;
}

Value* normalize(Builder& b, Value* x, double epsilon) {
  const Value* mean = is(x, Fn::sub) ? per_row_source(x->operand(1)) : nullptr;
  const bool centered = mean != nullptr && averaged(mean) == x->operand(0);
  return b.add(Normalize(epsilon, centered), {centered ? x->operand(0) : x});
}

}  // namespace

bool RecognizeNorms::run(Graph& graph) const {
  return rewrite(graph, [](Builder& b, const Node& node) -> Value* {
    const Value* y = node.output();
    if (is(y, Fn::div)) {
      const auto epsilon = epsilon_of(per_row_source(node.input(1)), node.input(0));
      if (epsilon) return normalize(b, node.input(0), *epsilon);
    }
    for (size_t side = 0; side < 2 && is(y, Fn::mul); ++side) {
      const auto epsilon =
          epsilon_of(inverted(per_row_source(node.input(1 - side))), node.input(side));
      if (epsilon) return normalize(b, node.input(side), *epsilon);
    }
    return nullptr;
  });
}

}  // namespace anyshape
