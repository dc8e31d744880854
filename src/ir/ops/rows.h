// Primitives that combine the elements along one axis.
#pragma once

#include "ir/op.h"

namespace anyshape {

/// Folds one axis down to size 1 with add, mul, min or max. An empty axis gives the identity.
struct Reduce final : Op {
  explicit Reduce(Fn fn = Fn::add, int64_t axis = 0) : fn(fn), axis(axis) {}
  Fn fn;
  int64_t axis;

  /// Folds `count` elements that lie `stride` elements apart into one.
  void fold(DType dtype, std::byte* result, const std::byte* x, int64_t count,
            int64_t stride) const;

  std::string_view name() const override { return "reduce"; }
  std::vector<Attribute> attributes() override { return {{"with", &fn}, {"axis", &axis}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// Maps each row, along the last axis, to a row of the same length.
struct RowOp : Op {
  /// `result` may be `x`.
  virtual void map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const = 0;

  virtual bool takes(DType dtype) const { return is_float(dtype) && !is_narrow(dtype); }

  std::vector<Type> infer(const Operands& operands) const final;
  std::vector<Tensor> evaluate(const Call& call) const final;
};

struct Softmax final : RowOp {
  explicit Softmax(bool nan_to_zero = false, bool masked_to_zero = false)
      : nan_to_zero(nan_to_zero), masked_to_zero(masked_to_zero) {}
  bool nan_to_zero;     // A row that would be NaN, as a fully masked one is, becomes 0.
  bool masked_to_zero;  // Only a row that is all -inf does.

  std::string_view name() const override { return "softmax"; }
  std::vector<Attribute> attributes() override {
    return {{"nan_to_zero", &nan_to_zero}, {"masked_to_zero", &masked_to_zero}};
  }
  void map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const override;
};

/// x / sqrt(mean(x * x) + epsilon), after subtracting the mean if `centered`.
struct Normalize final : RowOp {
  explicit Normalize(double epsilon = 0, bool centered = false)
      : epsilon(epsilon), centered(centered) {}
  double epsilon;
  bool centered;

  std::string_view name() const override { return "normalize"; }
  std::vector<Attribute> attributes() override {
    return {{"epsilon", &epsilon}, {"centered", &centered}};
  }
  void map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const override;
};

/// Each element combined with all those before it, by add, mul, min or max.
struct Scan final : RowOp {
  explicit Scan(Fn fn = Fn::add) : fn(fn) {}
  Fn fn;

  std::string_view name() const override { return "scan"; }
  std::vector<Attribute> attributes() override { return {{"with", &fn}}; }
  bool takes(DType dtype) const override;
  void map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const override;
};

}  // namespace anyshape
