// Primitives that make tensors from nothing but sizes, and sizes from tensors.
#pragma once

#include "ir/op.h"

namespace anyshape {

/// A tensor known at compile time. While a model compiles, its memory may be borrowed from the
/// model's file, and so be unaligned.
struct Constant final : Op {
  explicit Constant(Tensor value = {}) : value(std::move(value)) {}
  Tensor value;

  std::string_view name() const override { return "constant"; }
  std::vector<Attribute> attributes() override { return {{"value", &value}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// A scalar that holds a size expression, converted to `dtype`.
struct Size final : Op {
  explicit Size(sym::Expr value = sym::Int(), DType dtype = DType::i64)
      : value(std::move(value)), dtype(dtype) {}
  sym::Expr value;
  DType dtype;

  /// Writes one element. `bits` is what `value`, of the kind that `is_real` tells, evaluated to.
  static void store(sym::Wide bits, bool is_real, DType dtype, std::byte* element);

  std::string_view name() const override { return "size"; }
  std::vector<Attribute> attributes() override { return {{"value", &value}, {"dtype", &dtype}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// The int64 vector 0, 1, ..., count - 1.
struct Iota final : Op {
  explicit Iota(sym::Int count = 0) : count(std::move(count)) {}
  sym::Int count;

  std::string_view name() const override { return "iota"; }
  std::vector<Attribute> attributes() override { return {{"count", &count}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// A uint64 scalar that is random each time the node runs.
struct Seed final : Op {
  static uint64_t draw();

  std::string_view name() const override { return "seed"; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// Gives `symbol` the value of an int64 scalar. It has no result.
struct ReadSize final : Op {
  explicit ReadSize(sym::Int symbol = 0) : symbol(std::move(symbol)) {}
  sym::Int symbol;

  Shape defined_symbols() const override { return {symbol}; }

  std::string_view name() const override { return "read_size"; }
  std::vector<Attribute> attributes() override { return {{"symbol", &symbol}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

}  // namespace anyshape
