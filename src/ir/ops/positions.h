// Primitives that pick positions out of each row.
#pragma once

#include "base/dtype.h"
#include "ir/op.h"

namespace anyshape {

/// Maps each row, along the last axis, to `count` int64 positions in it.
struct Positions : Op {
  /// How much scratch memory find() needs for each element of a row.
  static constexpr int64_t kScratchBytes = 16;

  explicit Positions(sym::Int count) : count(std::move(count)) {}
  sym::Int count;

  virtual void find(DType dtype, std::span<int64_t> result, const std::byte* row, int64_t length,
                    std::byte* scratch) const = 0;

  virtual bool takes(DType dtype) const { return !is_narrow(dtype); }
  std::vector<Type> infer(const Operands& operands) const final;
  std::vector<Tensor> evaluate(const Call& call) const final;
};

/// The first positions of a stable sort, of which a row has enough. NaN is the greatest value.
struct ArgSort final : Positions {
  explicit ArgSort(sym::Int count = 0, bool descending = false)
      : Positions(std::move(count)), descending(descending) {}
  bool descending;

  std::string_view name() const override { return "arg_sort"; }
  std::vector<Attribute> attributes() override {
    return {{"count", &count}, {"descending", &descending}};
  }
  void find(DType dtype, std::span<int64_t> result, const std::byte* row, int64_t length,
            std::byte* scratch) const override;
};

/// The positions of the first elements that are not zero, and then zeros if there are too few.
struct ArgNonzero final : Positions {
  explicit ArgNonzero(sym::Int count = 0) : Positions(std::move(count)) {}

  std::string_view name() const override { return "arg_nonzero"; }
  std::vector<Attribute> attributes() override { return {{"count", &count}}; }
  void find(DType dtype, std::span<int64_t> result, const std::byte* row, int64_t length,
            std::byte* scratch) const override;
};

/// The first position of a float32 row and one past the last, among those that are not more than
/// `gap` below its largest element. That is all of them if it holds a NaN.
struct VisibleRange final : Positions {
  explicit VisibleRange(double gap = 0) : Positions(2), gap(gap) {}
  double gap;

  std::string_view name() const override { return "visible_range"; }
  std::vector<Attribute> attributes() override { return {{"gap", &gap}}; }
  bool takes(DType dtype) const override { return dtype == DType::f32; }
  void find(DType dtype, std::span<int64_t> result, const std::byte* row, int64_t length,
            std::byte* scratch) const override;
};

}  // namespace anyshape
