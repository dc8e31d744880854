// Matmuls whose weights, and perhaps activations, have fewer than 32 bits.
#pragma once

#include "ir/op.h"

namespace anyshape {

/// How a matrix is stored. As for Linear, it comes in panels of 16 columns, and zeros fill the
/// last.
///
/// A panel is a series of groups, each of which covers some of the depth for all 16 columns. Except
/// in f16, a group is rows of 16 words of 32 bits, and a word holds neighbours along the depth, the
/// first in its lowest bits. So a row is a whole number of vectors on every instruction set.
enum class Packing : uint8_t {
  f16,
  bf16,
  /// 4-bit codes. The parameters are, for each block of the depth, 16 float32 scales and then 16
  /// offsets. A weight is code * scale + offset.
  blocks,
  int16,
  int8,
  /// Each group of 32 has 4 rows, whose low 4 bits are the codes for 4 positions and whose high
  /// bits are those for the next 4. Its parameters are 16 bytes of scales and then 16 of offsets.
  /// A weight is the int8 code * scale + offset, where the product is at most 255.
  int4,
  /// As `blocks`, but with the codes of a word in the order that int4 has them, and for a left side
  /// of RowCoding::blocks.
  integer_blocks,
};

struct PackingInfo {
  Packing packing;
  std::string_view name;
  DType dtype;              // Of the panels.
  int64_t group_depth;      // Weights of one column in a group.
  int64_t group_bytes;      // For all 16 columns.
  int64_t word_depth;       // Weights that a word of the left side meets.
  int64_t parameter_bytes;  // For each block.
};
const PackingInfo& info(Packing packing);

/// narrow_linear(left, panels[, parameters]) is [..., m, k] times a [k, columns] matrix.
///
/// For integer packings, each element of a float32 left side is a word of uint8 or int16 codes, as
/// QuantizeRows makes them. For int8 it may be uint8 instead. The result of int8 and int4 is int32,
/// and exact. For bf16, a back end may round the left side to bfloat16.
struct NarrowLinear final : Op {
  /// Sums of int16 products are 32-bit over this much depth, and float32 beyond.
  static constexpr int64_t kInt16Block = 512;

  explicit NarrowLinear(Packing packing = Packing::f16, int64_t columns = 0, int64_t block = 0)
      : format(info(packing).name), columns(columns), block(block) {}

  std::string format;
  int64_t columns;
  int64_t block;  // The depth that shares parameters, which is a power of two. Or else 0.

  const PackingInfo& packing() const;
  /// The weights in a column, for a left side of this type.
  sym::Int depth(const Type& left) const;

  std::string_view name() const override { return "narrow_linear"; }
  std::vector<Attribute> attributes() override {
    return {{"format", &format}, {"columns", &columns}, {"block", &block}};
  }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

}  // namespace anyshape
