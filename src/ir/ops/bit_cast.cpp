#include "ir/ops/bit_cast.h"

#include <algorithm>

namespace anyshape {

std::vector<Type> BitCast::infer(const Operands& operands) const {
  operands.expect_count(1);
  operands.expect(info(operands[0].dtype).bits == info(to).bits, "keeps the width of an element");
  return {{to, operands[0].shape}};
}

std::vector<Tensor> BitCast::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  std::copy_n(call.inputs[0].data(), result.byte_count(), result.data());
  return {result};
}

}  // namespace anyshape
