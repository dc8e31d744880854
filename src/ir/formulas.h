#pragma once

#include <functional>
#include <optional>

#include "ir/graph.h"

namespace anyshape {

/// Finds the tensors whose elements depend on sizes alone, such as shapes, positions and causal
/// masks. This is how shape arithmetic leaves the graph.
class Formulas {
 public:
  /// Says whether a condition may be taken as true.
  using Assume = std::function<bool(const sym::Bool&)>;

  Formulas(const Graph& graph, Assume assume) : graph_(graph), assume_(std::move(assume)) {}

  /// The element at [$0, $1, ...]. The value must outlive this object.
  std::optional<sym::Expr> of(const Value* value);

  /// The coordinates of each element of a small fixed shape, in row-major order. Else nothing.
  static std::optional<std::vector<Shape>> positions(const Shape& shape);

  /// The position in its table that a gather with these indices reads, if they are proven in range.
  static std::optional<Shape> gather_index(const Node& gather, std::span<const sym::Expr> indices,
                                           const sym::Facts& outer);

 private:
  std::optional<sym::Expr> derive(const Node& node);
  std::optional<sym::Expr> of_gather(const Node& node,
                                     const std::vector<sym::Expr>& operands) const;
  std::optional<sym::Expr> finish(const sym::Expr& formula, const Value& value) const;
  sym::Expr wrap(const sym::Expr& e, DType dtype, const sym::Facts& facts) const;

  const Graph& graph_;
  Assume assume_;
  std::unordered_map<const Value*, std::optional<sym::Expr>> known_;
};

}  // namespace anyshape
