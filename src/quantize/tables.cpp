#include "quantize/tables.h"

#include <fmt/format.h>

#include <numeric>
#include "ir/compose/term.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "quantize/panels.h"

namespace anyshape {
namespace {

/// The packed columns of a matrix, each as one row.
template <class T, int64_t kTogether>
Tensor as_rows(const Tensor& panels, int64_t rows, int64_t length) {
  constexpr int64_t kWidth = Linear::kPanelWidth;
  Tensor table(panels.dtype(), {rows, length});
  for (int64_t row = 0; row < rows; ++row) {
    const T* from = panels.data<T>() + row / kWidth * panels.shape()[1] + row % kWidth * kTogether;
    T* to = table.data<T>() + row * length;
    for (int64_t k = 0; k < length; ++k)
      to[k] = from[k / kTogether * kTogether * kWidth + k % kTogether];
  }
  return table;
}

/// A gather like `node` from another table with as many rows, which gives the last axis `length`.
Value* gather_like(Builder& b, const Node& node, Value* table, const sym::Int& length) {
  const int64_t last = node.output()->rank() - 1;
  Value* indices = node.input(1);
  Shape shape = with_dim(Shape(last + 2, 1), 0, table->dim(0));
  shape.back() = length;
  return b.add(*node.as<Gather>(),
               {b.view(table, shape, {index_symbol(0), index_symbol(last + 1)}),
                b.view(indices->operand(0), with_dim(indices->shape(), last, length),
                       indices->made_by<View>()->index)});
}

}  // namespace

std::optional<Table> Table::at(const Node& node, ConstantPool& pool) {
  // Smaller ones are more often rotary angles or biases than embeddings.
  constexpr int64_t kLeastSide = 128;
  if (node.as<Gather>() == nullptr || node.inputs().size() != 2 ||
      node.output()->dtype() != DType::f32)
    return std::nullopt;
  const int64_t last = node.output()->rank() - 1;
  const Value* table = node.input(0);
  const auto* view = table->made_by<View>();
  const auto* indices = node.input(1)->made_by<View>();
  const auto* constant = view != nullptr ? table->operand(0)->made_by<Constant>() : nullptr;
  if (constant == nullptr || indices == nullptr || last < 0 || indices->varies_along(last) ||
      !same(view->index, {index_symbol(0), index_symbol(last + 1)}) ||
      !same(table->operand(0)->shape(), {table->dim(0), node.output()->dim(-1)}))
    return std::nullopt;
  const std::vector<int64_t>& shape = constant->value.shape();
  if (std::min(shape[0], shape[1]) < kLeastSide) return std::nullopt;
  const Table found{&node, {constant->value, shape[1], shape[0], 1, shape[1], 0}};
  return measure_rows(found.columns, pool).data<float>()[shape[1]] <= kLargestWeight
             ? std::optional(found)
             : std::nullopt;
}

std::string Table::name() const {
  return fmt::format("{} [{}, {}]", node->origin(), columns.columns, columns.depth);
}

bool Table::is_tied_to(const Layer& layer) const {
  const ConstantMatrix& other = layer.weights;
  if (other.depth != columns.depth || other.columns != columns.columns) return false;
  if (other.address(0, 0) == columns.address(0, 0) && other.recipe("") == columns.recipe(""))
    return true;
  // Exporters may write the transpose as a tensor of its own.
  constexpr int64_t kStrip = 64;
  for (int64_t first = 0; first < other.columns; first += kStrip) {
    for (int64_t k = 0; k < other.depth; ++k) {
      for (int64_t column = first; column < std::min(first + kStrip, other.columns); ++column) {
        if (other.at(k, column) != columns.at(k, column)) return false;
      }
    }
  }
  return true;
}

Value* Table::positions(Builder& b, ConstantPool& pool) const {
  const Tensor numbers(DType::i64, {columns.columns, 1});
  std::iota(numbers.data<int64_t>(), numbers.data<int64_t>() + columns.columns, 0);
  Value* rows = b.constant(pool.intern(numbers));
  return b.squeeze(gather_like(b, *node, rows, 1), {node->output()->rank() - 1});
}

Value* Table::look_up(Builder& b, Precision precision, ConstantPool& pool, double& error) const {
  const Packing packing = precision >= Precision::int8
                              ? Packing::int8
                              : (precision == Precision::bf16 ? Packing::bf16 : Packing::f16);
  ConstantPool panels_pool;  // The panels themselves are not worth keeping.
  std::optional<PackedWeights> made;
  const auto part = [&](std::string_view what, const std::function<Tensor()>& pick) {
    return pool.derive(columns.source,
                       columns.recipe(fmt::format("table {} {}", info(packing).name, what)), [&] {
                         if (!made) made = pack_weights(columns, {packing}, panels_pool);
                         return pick();
                       });
  };
  const Tensor rows = part("rows", [&] {
    const auto copy =
        packing == Packing::int8
            ? as_rows<int8_t, 4>
            : (packing == Packing::bf16 ? as_rows<uint16_t, 2> : as_rows<uint16_t, 1>);
    return copy(made->panels, columns.columns, columns.depth);
  });
  error = *part("error", [&] { return made->error; }).data<float>();
  const Term values =
      Term(b, gather_like(b, *node, b.constant(rows), columns.depth)).to(DType::f32);
  if (packing != Packing::int8) return values.value();
  const Tensor scales = part("scales", [&] { return made->scales.reshaped({columns.columns, 1}); });
  return (values * Term(b, gather_like(b, *node, b.constant(scales), 1))).value();
}

}  // namespace anyshape
