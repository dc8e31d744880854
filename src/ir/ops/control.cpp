#include "ir/ops/control.h"

#include <algorithm>

#include "base/scalar.h"
#include "ir/evaluate.h"

namespace anyshape {
namespace {

bool is_condition(const Type& type) { return type.dtype == DType::boolean && type.shape.empty(); }
bool is_alike(const Type& a, const Type& b) {
  return a.dtype == b.dtype && a.shape.size() == b.shape.size();
}
bool holds(const Tensor& condition) { return read_element<Boolean>(condition, 0).bits != 0; }

/// With no steps, a size that is not fixed is 0.
Tensor stack(const std::vector<Tensor>& steps, const Type& type) {
  std::vector<int64_t> shape{std::ssize(steps)};
  for (size_t axis = 0; axis < type.shape.size(); ++axis)
    shape.push_back(steps.empty() ? type.shape[axis].constant().value_or(0)
                                  : steps[0].shape()[axis]);
  Tensor result(type.dtype, std::move(shape));
  std::byte* next = result.data();
  for (const Tensor& step : steps) {
    if (step.shape() != steps[0].shape())
      fail("A loop collects values whose shapes differ from step to step.");
    next = std::copy_n(step.data(), step.byte_count(), next);
  }
  return result;
}

std::vector<Tensor> owned(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    if (tensor.is_borrowed()) tensor = tensor.clone();
  }
  return tensors;
}

}  // namespace

Shape Control::defined_symbols() const {
  Shape symbols = defines;
  std::erase_if(symbols, [](const sym::Int& symbol) { return symbol.is(0); });
  return symbols;
}

std::vector<Tensor> Control::evaluate(const Call& call) const {
  std::vector<Tensor> results =
      run(call.inputs, [&](size_t function, const std::vector<Tensor>& inputs) {
        return anyshape::evaluate(*functions()[function], inputs);
      });
  auto symbol = defines.begin();
  for (const Tensor& result : results) {
    for (const int64_t dim : result.shape()) {
      if (!symbol->is(0)) call.symbols[*symbol] = dim;
      ++symbol;
    }
  }
  return results;
}

void Control::expect_operands(const Operands& operands) const {
  operands.expect(is_condition(operands[0]), "takes a bool scalar first");
  for (const Graph* function : functions()) {
    operands.expect(function != nullptr, "needs its functions");
    operands.expect_count(function->inputs().size() + 1);
    for (size_t i = 1; i < operands.size(); ++i) {
      operands.expect(is_alike(operands[i], function->inputs()[i - 1].declared),
                      "takes its functions' types");
    }
  }
}

std::vector<Type> Control::result_types(const Operands& operands, std::vector<Type> alike) const {
  int64_t used = 0;
  for (Type& type : alike) {
    const int64_t rank = std::ssize(type.shape);
    operands.expect(used + rank <= std::ssize(dims), "needs more dims");
    type.shape = axes(dims, used, used + rank);
    used += rank;
  }
  operands.expect(used == std::ssize(dims) && dims.size() == defines.size(),
                  "needs one dim for each axis of its results");
  return alike;
}

std::vector<Type> If::infer(const Operands& operands) const {
  expect_operands(operands);
  const auto agree = [](const Value* a, const Value* b) { return is_alike(a->type(), b->type()); };
  operands.expect(
      std::ranges::equal(then_branch.graph->outputs(), else_branch.graph->outputs(), agree),
      "needs branches with the same element types and ranks");
  std::vector<Type> types;
  for (const Value* result : then_branch.graph->outputs()) types.push_back(result->type());
  return result_types(operands, std::move(types));
}

std::vector<Tensor> If::run(std::vector<Tensor> operands, const Invoke& invoke) const {
  return owned(invoke(holds(operands[0]) ? 0 : 1, {operands.begin() + 1, operands.end()}));
}

std::vector<Type> While::infer(const Operands& operands) const {
  expect_operands(operands);
  const std::vector<Value*>& next = body.graph->outputs();
  const int64_t state_count = std::ssize(next) - 1 - collected;
  operands.expect(collected >= 0 && state_count >= 0 && state_count < operands.size() &&
                      is_condition(next[0]->type()),
                  "needs a body that gives a condition first");
  std::vector<Type> types;
  for (int64_t i = 0; i < state_count + collected; ++i) {
    const Type& type = next[1 + i]->type();
    operands.expect(i >= state_count || is_alike(type, operands[operands.size() - state_count + i]),
                    "needs a body that keeps the state's element types and ranks");
    types.push_back({type.dtype, concatenated(Shape(i < state_count ? 0 : 1), type.shape)});
  }
  return result_types(operands, std::move(types));
}

std::vector<Tensor> While::run(std::vector<Tensor> operands, const Invoke& invoke) const {
  const std::vector<Value*>& outputs = body.graph->outputs();
  const int64_t state_count = std::ssize(outputs) - 1 - collected;
  std::vector<std::vector<Tensor>> steps(collected);
  bool goes_on = holds(operands[0]);
  operands.erase(operands.begin());
  while (goes_on) {
    std::vector<Tensor> next = invoke(0, operands);
    goes_on = holds(next[0]);
    std::move(next.begin() + 1, next.end() - collected, operands.end() - state_count);
    for (int64_t i = 0; i < collected; ++i) steps[i].push_back(next[1 + state_count + i]);
  }
  std::vector<Tensor> results = owned({operands.end() - state_count, operands.end()});
  for (int64_t i = 0; i < collected; ++i)
    results.push_back(stack(steps[i], outputs[1 + state_count + i]->type()));
  return results;
}

}  // namespace anyshape
