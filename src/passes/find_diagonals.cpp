#include <algorithm>

#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/masks.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// Two axes, replaced by a last one that counts the diagonals from the bottom left corner.
class Diagonals {
 public:
  Diagonals(Builder& b, const Shape& shape, int64_t rows, int64_t columns)
      : b_(b), shape_(shape), rows_(rows), columns_(columns), last_(std::ssize(shape) - 2) {}

  /// Of a view that is diagonal already.
  Value* of_view(const Value* x) const {
    const Shape index = at(shape_[rows_] - 1, index_symbol(last_));
    return b_.view(x->operand(0), with_count(shape_, shape_[rows_] + shape_[columns_] - 1),
                   at_index(x->made_by<View>()->index, index));
  }
  /// The first column from the bottom up, and then the first row.
  Value* of_edges(Value* x) const {
    const sym::Int below = shape_[rows_] - 1;
    return b_.concat({b_.view(x, with_count(shape_, below), at(below - index_symbol(last_), 0)),
                      b_.view(x, with_count(shape_, shape_[columns_]), at(0, index_symbol(last_)))},
                     last_);
  }
  /// A gather's table that is the same along both axes.
  Value* of_table(Value* table) const {
    const int64_t indexed = table->rank() - std::ssize(shape_);
    const Shape rest = others(axes(table->shape(), indexed, table->rank()));
    return b_.view(table, concatenated(concatenated(axes(table->shape(), 0, indexed), rest), {1}),
                   concatenated(index_range(0, indexed),
                                at_index(at(0, 0), index_range(indexed, table->rank()))));
  }
  Value* spread(Value* diagonals) const {
    const sym::Int number = index_symbol(columns_) - index_symbol(rows_) + shape_[rows_] - 1;
    return b_.view(diagonals, shape_, concatenated(others(index_range(0, last_ + 2)), {number}));
  }

 private:
  Shape others(Shape list) const {
    list.erase(list.begin() + columns_);
    list.erase(list.begin() + rows_);
    return list;
  }
  Shape with_count(const Shape& shape, const sym::Int& count) const {
    return concatenated(others(shape),
                        {select(shape_[rows_] > 0 && shape_[columns_] > 0, count, 0)});
  }
  Shape at(const sym::Int& row, const sym::Int& column) const {
    Shape index = index_range(0, last_);
    index.insert(index.begin() + rows_, row);
    index.insert(index.begin() + columns_, column);
    return index;
  }

  Builder& b_;
  Shape shape_;
  int64_t rows_;
  int64_t columns_;
  int64_t last_;
};

/// As in `key <= query + past` or `key - query`.
bool is_diagonal_formula(Builder& b, const Value* x, int64_t rows, int64_t columns) {
  const std::optional<sym::Expr> formula = b.formulas().of(x);
  Shape shifted = index_range(0, x->rank());
  for (const int64_t axis : {rows, columns}) shifted[axis] = shifted[axis] + 1;
  return formula && same(at_index(*formula, shifted), *formula);
}

Value* along_diagonals(Builder& b, const Node& node, int64_t rows, int64_t columns) {
  const bool gathers = node.as<Gather>() != nullptr;
  const std::span<Value* const> operands = std::span(node.inputs()).subspan(gathers ? 1 : 0);
  for (const int64_t axis : {rows, columns}) {
    const auto varies = [&](const Value* x) { return varies_along(x, axis); };
    if (node.output()->dim(axis).is_constant() || std::ranges::none_of(operands, varies) ||
        (gathers && !node.input(0)->dim(std::ssize(operands) + axis).is(1)))
      return nullptr;
  }
  const bool are_views =
      std::ranges::all_of(operands, [&](const Value* x) { return is_diagonal(x, rows, columns); });
  if (!are_views && !is_diagonal_formula(b, node.output(), rows, columns)) return nullptr;

  const Diagonals diagonals(b, node.output()->shape(), rows, columns);
  std::vector<Value*> inputs;
  if (gathers) inputs.push_back(diagonals.of_table(node.input(0)));
  for (Value* x : operands)
    inputs.push_back(are_views ? diagonals.of_view(x) : diagonals.of_edges(x));
  const auto differs = [&](const Value* x) {
    return !proves_equal(b.facts(), x->shape(), inputs.back()->shape());
  };
  if (std::any_of(inputs.begin() + (gathers ? 1 : 0), inputs.end(), differs)) return nullptr;
  return diagonals.spread(b.add_like(node, inputs));
}

}  // namespace

bool FindDiagonals::run(Graph& graph) const {
  LightValues light;
  return rewrite(graph, [&](Builder& b, const Node& node) -> Value* {
    const Value* x = node.output();
    if (!light.contains(x)) return nullptr;
    // A view of a result that has just become one must merge with it for the next node to see it.
    if (const auto* view = node.as<View>();
        view != nullptr && x->operand(0)->made_by<View>() != nullptr)
      return b.view(node.input(0), view->shape, view->index);
    if (node.as<Elementwise>() == nullptr && node.as<Cast>() == nullptr &&
        node.as<Gather>() == nullptr)
      return nullptr;
    for (int64_t columns = x->rank() - 1; columns > 0; --columns) {
      if (Value* replacement = along_diagonals(b, node, columns - 1, columns)) return replacement;
    }
    return nullptr;
  });
}

}  // namespace anyshape
