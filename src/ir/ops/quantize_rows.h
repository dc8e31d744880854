#pragma once

#include <span>

#include "ir/op.h"

namespace anyshape {

/// How a row becomes integers.
enum class RowCoding : uint8_t {
  /// The scale makes each element fit, and the L2 norm of each NarrowLinear::kInt16Block just under
  /// the root of 2^31. By Cauchy-Schwarz, a product with weights scaled alike cannot overflow.
  int16,
  /// Each kRotated elements are multiplied by a Hadamard matrix, which spreads outliers over them
  /// all. The scale makes the largest 127, and 128 is added.
  int8,
  /// The scale is 1. `zero` is added, and the sum is clamped to uint8.
  fixed,
  /// Each `block` of int8 codes is followed by its own scale, which makes the largest 127, and by
  /// the sum of its codes as a float. The row's scale is 1.
  blocks,
};

/// quantize_rows(x, factors) multiplies each row of float32 by the factors, and rounds it. A row of
/// the result is the codes, packed into words that only count as float32, and then their scale.
/// That is NaN if the row is not finite.
struct QuantizeRows final : Op {
  static constexpr int64_t kRotated = 64;
  static constexpr float kInt16Norm = 46300;  // It leaves room for rounding.
  /// A row with nothing larger counts as zeros, since the inverse of its scale may not be finite.
  static constexpr float kNegligible = 0x1p-110F;

  explicit QuantizeRows(RowCoding coding = RowCoding::int8, int64_t zero = 0, int64_t block = 0);

  std::string format;
  int64_t zero;
  int64_t block;  // A power of two from 16 to 256, or else 0.

  RowCoding coding() const;
  /// The words of codes for a row of this length.
  int64_t words(int64_t length) const;

  std::string_view name() const override { return "quantize_rows"; }
  std::vector<Attribute> attributes() override {
    return {{"format", &format}, {"zero", &zero}, {"block", &block}};
  }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// Multiplies each kRotated rows of a matrix by the Hadamard matrix, whose square is kRotated.
void rotate_rows(std::span<float> matrix, int64_t columns);

}  // namespace anyshape
