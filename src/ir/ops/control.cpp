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

std::vector<Type> Control::result_types(const Operands& operands, const Graph& function,
                                        size_t first) const {
  std::vector<Type> types;
  int64_t used = 0;
  for (size_t i = first; i < function.outputs().size(); ++i) {
    const int64_t rank = function.outputs()[i]->rank();
    operands.expect(used + rank <= std::ssize(dims), "needs more dims");
    types.push_back({function.outputs()[i]->dtype(), axes(dims, used, used + rank)});
    used += rank;
  }
  operands.expect(used == std::ssize(dims) && dims.size() == defines.size(),
                  "needs one dim for each axis of its results");
  return types;
}

std::vector<Type> If::infer(const Operands& operands) const {
  expect_operands(operands);
  const auto agree = [](const Value* a, const Value* b) { return is_alike(a->type(), b->type()); };
  operands.expect(
      std::ranges::equal(then_branch.graph->outputs(), else_branch.graph->outputs(), agree),
      "needs branches with the same element types and ranks");
  return result_types(operands, *then_branch.graph, 0);
}

std::vector<Tensor> If::run(std::vector<Tensor> operands, const Invoke& invoke) const {
  return owned(invoke(holds(operands[0]) ? 0 : 1, {operands.begin() + 1, operands.end()}));
}

std::vector<Type> While::infer(const Operands& operands) const {
  expect_operands(operands);
  const std::vector<Value*>& next = body.graph->outputs();
  operands.expect(!next.empty() && next.size() <= operands.size() && is_condition(next[0]->type()),
                  "needs a body that gives a condition first");
  for (size_t i = 1; i < next.size(); ++i) {
    operands.expect(is_alike(next[i]->type(), operands[operands.size() - next.size() + i]),
                    "needs a body that keeps the state's element types and ranks");
  }
  return result_types(operands, *body.graph, 1);
}

std::vector<Tensor> While::run(std::vector<Tensor> operands, const Invoke& invoke) const {
  const int64_t state_count = std::ssize(body.graph->outputs()) - 1;
  bool goes_on = holds(operands[0]);
  operands.erase(operands.begin());
  while (goes_on) {
    std::vector<Tensor> next = invoke(0, operands);
    goes_on = holds(next[0]);
    std::move(next.begin() + 1, next.end(), operands.end() - state_count);
  }
  return owned({operands.end() - state_count, operands.end()});
}

}  // namespace anyshape
