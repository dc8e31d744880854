#pragma once

#include "ir/op.h"

namespace anyshape {

/// gather(table, i, j, ...)[p] = table[i[p], j[p], ..., p] for each position p of the int64 index
/// tensors, which have the result's shape. A trailing axis of the table may be 1, and then
/// broadcasts. A negative index counts from the end, and one out of range is an error.
struct Gather final : Op {
  explicit Gather(std::string source = {}) : source(std::move(source)) {}
  std::string source;  // The model's input that the indices come from, if any.

  /// The index, made non-negative.
  int64_t wrap(int64_t index, int64_t dim, const std::string& origin) const {
    if (index < -dim || index >= dim) refuse(index, dim, origin);
    return index < 0 ? index + dim : index;
  }

  std::string_view name() const override { return "gather"; }
  std::vector<Attribute> attributes() override { return {{"source", &source}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;

 private:
  [[noreturn]] void refuse(int64_t index, int64_t dim, const std::string& origin) const;
};

}  // namespace anyshape
