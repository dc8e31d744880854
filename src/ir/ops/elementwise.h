#pragma once

#include "ir/op.h"

namespace anyshape {

/// Applies a function to operands of one shape. Broadcasting is a View's job.
struct Elementwise final : Op {
  explicit Elementwise(Fn fn) : fn(fn) {}
  Fn fn;

  std::string_view name() const override { return info(fn).name; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

struct Cast final : Op {
  explicit Cast(DType to = DType::f32) : to(to) {}
  DType to;

  std::string_view name() const override { return "cast"; }
  std::vector<Attribute> attributes() override { return {{"to", &to}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// The tensor with its elements converted.
Tensor cast(const Tensor& tensor, DType to);

}  // namespace anyshape
