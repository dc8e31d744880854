#pragma once

#include "ir/op.h"

namespace anyshape {

/// Each element's bits, read as another type of the same width.
struct BitCast final : Op {
  explicit BitCast(DType to = DType::f32) : to(to) {}
  DType to;

  std::string_view name() const override { return "bit_cast"; }
  std::vector<Attribute> attributes() override { return {{"to", &to}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

}  // namespace anyshape
