// Primitives that rearrange elements.
#pragma once

#include "ir/op.h"

namespace anyshape {

/// result[$0, $1, ...] = x[index[0], index[1], ...], with each index affine in the coordinates.
/// This is every transpose, slice, broadcast and split of an axis, and it never copies.
struct View final : Op {
  explicit View(Shape shape = {}, Shape index = {})
      : shape(std::move(shape)), index(std::move(index)) {}
  Shape shape;
  Shape index;

  /// Whether the elements change along this axis of the result.
  bool varies_along(int64_t axis) const;

  std::string_view name() const override { return "view"; }
  std::vector<Attribute> attributes() override { return {{"shape", &shape}, {"index", &index}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// The same elements in row-major order. The builder keeps it for reshapes that merge axes.
struct Reshape final : Op {
  explicit Reshape(Shape shape = {}) : shape(std::move(shape)) {}
  Shape shape;

  std::string_view name() const override { return "reshape"; }
  std::vector<Attribute> attributes() override { return {{"shape", &shape}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

struct Concat final : Op {
  explicit Concat(int64_t axis = 0) : axis(axis) {}
  int64_t axis;

  std::string_view name() const override { return "concat"; }
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

}  // namespace anyshape
