#include "ir/ops/region.h"

#include "ir/evaluate.h"
#include "ir/graph.h"

namespace anyshape {

std::vector<Type> Region::infer(const Operands& operands) const {
  operands.expect(body != nullptr && body->outputs().size() == 1, "needs a body with one result");
  operands.expect_count(body->inputs().size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const Type& parameter = body->inputs()[i].value->type();
    operands.expect(operands[i].dtype == parameter.dtype, "takes its body's element types");
    operands.expect_equal(operands[i].shape, parameter.shape);
  }
  return {body->outputs()[0]->type()};
}

std::vector<Tensor> Region::evaluate(const Call& call) const {
  return evaluate_subgraph(*body, call.inputs, call.symbols);
}

}  // namespace anyshape
