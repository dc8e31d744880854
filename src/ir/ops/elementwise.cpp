#include "ir/ops/elementwise.h"

namespace anyshape {

std::vector<Type> Elementwise::infer(const Operands& operands) const {
  const FunctionInfo& function = info(fn);
  operands.expect_count(function.arity);
  const Type& last = operands[operands.size() - 1];
  operands.expect(function.loop(last.dtype) != nullptr, "takes other element types");
  for (size_t i = 0; i < operands.size(); ++i) {
    if (fn == Fn::select && i == 0) {
      operands.expect(operands[i].dtype == DType::boolean, "takes a bool condition");
    } else {
      operands.expect(operands[i].dtype == last.dtype, "takes operands of one element type");
    }
    operands.expect_equal(operands[i].shape, last.shape);
  }
  return {{function.gives_bool ? DType::boolean : last.dtype, last.shape}};
}

std::vector<Tensor> Elementwise::evaluate(const Call& call) const {
  std::vector<const std::byte*> operands;
  operands.reserve(call.inputs.size());
  for (const Tensor& input : call.inputs) operands.push_back(input.data());
  Tensor result = call.allocate();
  info(fn).loop(call.inputs.back().dtype())(result.data(), operands.data(), result.element_count());
  return {result};
}

std::vector<Type> Cast::infer(const Operands& operands) const {
  operands.expect_count(1);
  return {{to, operands[0].shape}};
}

std::vector<Tensor> Cast::evaluate(const Call& call) const { return {cast(call.inputs[0], to)}; }

Tensor cast(const Tensor& tensor, DType to) {
  Tensor result(to, tensor.shape());
  const std::byte* operand = tensor.data();
  cast_loop(tensor.dtype(), to)(result.data(), &operand, result.element_count());
  return result;
}

}  // namespace anyshape
