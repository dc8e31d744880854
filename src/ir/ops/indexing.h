// Primitives that read or write at positions that come from data.
#pragma once

#include "ir/op.h"

namespace anyshape {

/// What an index may be. One out of range is an error.
struct Indexing : Op {
  explicit Indexing(std::string source, bool wraps) : source(std::move(source)), wraps(wraps) {}
  std::string source;  // The model's input that the indices come from, if any.
  bool wraps;          // Whether a negative index counts from the end.

  /// The index, made non-negative.
  int64_t wrap(int64_t index, int64_t dim, const std::string& origin) const {
    if (static_cast<uint64_t>(index) < static_cast<uint64_t>(dim)) return index;
    if (!wraps || index < -dim || index >= dim) refuse(index, dim, origin);
    return index + dim;
  }

 protected:
  /// Checks that the operands from `first` on are indices for this shape.
  static void expect_indices(const Operands& operands, size_t first, const Shape& shape);

 private:
  [[noreturn]] void refuse(int64_t index, int64_t dim, const std::string& origin) const;
};

/// gather(table, i, j, ...)[p] = table[i[p], j[p], ..., p] for each position p of the int64 index
/// tensors, which have the result's shape. A trailing axis of the table may be 1, and then
/// broadcasts.
struct Gather final : Indexing {
  explicit Gather(std::string source = {}, bool wraps = true)
      : Indexing(std::move(source), wraps) {}

  std::string_view name() const override { return "gather"; }
  std::vector<Attribute> attributes() override { return {{"source", &source}, {"wraps", &wraps}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// scatter(x, updates, i, j, ...) is x with each updates[p] written into it, in row-major order.
///
/// Along axis axes[k] it goes to the position that the k-th index tensor holds at p. Along any
/// other axis it goes to index[axis], which is affine in p. So with no index tensors, this writes
/// through a view.
struct Scatter final : Indexing {
  /// Stands for "replace" in `fn`.
  static constexpr Fn kReplace = Fn::select;

  explicit Scatter(Shape index = {}, Shape axes = {}, Fn fn = kReplace, bool wraps = true)
      : Indexing({}, wraps), index(std::move(index)), axes(std::move(axes)), fn(fn) {}
  Shape index;  // 0 along `axes`.
  Shape axes;
  Fn fn;  // Combines the old element with the update.

  int64_t axis(size_t k) const { return static_cast<int64_t>(axes[k]->value); }

  std::string_view name() const override { return "scatter"; }
  std::vector<Attribute> attributes() override {
    return {{"index", &index}, {"axes", &axes}, {"with", &fn}, {"wraps", &wraps}};
  }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

}  // namespace anyshape
