#include "plan/backend.h"

#include "base/error.h"

namespace anyshape {

const Layout& Job::layout_of(const Value* input) const {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (body->inputs()[i].value.get() == input) return operands[i];
  }
  fail("A region computes a value that its kernel can only read from memory.");
}

}  // namespace anyshape
