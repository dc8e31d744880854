#pragma once

#include "ir/op.h"

namespace anyshape {

/// [..., m, k] times [..., k, n], with equal leading axes.
struct MatMul final : Op {
  /// Lets a back end round the rows of the left side and the columns of the right, as
  /// RowCoding::int16 does.
  bool allows_int16 = false;

  std::string_view name() const override { return "matmul"; }
  std::vector<Attribute> attributes() override { return {{"allows_int16", &allows_int16}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// float32 [..., m, k] times a [k, columns] matrix that is stored in panels.
///
/// Panels have the shape [ceil(columns / 16), k, 16], with zeros past the last column. One row of
/// a panel is a cache line, and a whole number of vectors on every instruction set.
///
/// Where k is a window of 3 by 3, a third operand may hold the same weights as ir/winograd.h
/// transforms them. A back end may use either.
struct Linear final : Op {
  static constexpr int64_t kPanelWidth = 16;

  explicit Linear(int64_t columns = 0) : columns(columns) {}
  int64_t columns;

  /// Writes the panels of a matrix. Its strides count elements, and it may be unaligned.
  static void pack(float* panels, const std::byte* matrix, int64_t depth, int64_t columns,
                   int64_t row_stride, int64_t column_stride);
  /// The same, into a new tensor.
  static Tensor packed(const std::byte* matrix, int64_t depth, int64_t columns, int64_t row_stride,
                       int64_t column_stride);

  std::string_view name() const override { return "linear"; }
  std::vector<Attribute> attributes() override { return {{"columns", &columns}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

/// Whether the node is a MatMul, a Linear or a NarrowLinear.
bool is_matmul(const Node& node);
/// The products in each of its sums.
sym::Int count_terms(const Node& matmul);
/// Its multiplications and additions.
sym::Int count_operations(const Node& matmul);
/// Those among the graph's own nodes, in order.
std::vector<const Node*> find_matmuls(const Graph& graph);

}  // namespace anyshape
