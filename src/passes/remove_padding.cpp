#include <algorithm>
#include <unordered_set>

#include "ir/compose/term.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/edit_region.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/token_spans.h"

namespace anyshape {
namespace {

bool is_packed(const RowsRead& rows, const Node& node) {
  return node.outputs().size() == 1 && rows.packed(node.output()) != nullptr;
}

/// The batches that the graph's attention and layers may be working on.
std::vector<Tokens> list_batches(const Graph& graph) {
  constexpr size_t kMostTried = 4;
  std::vector<Tokens> batches;
  for (const auto& node : graph.nodes()) {
    if (!is_matmul(*node) && node->as<Region>() == nullptr) continue;
    const Value* x = node->output();
    const bool is_layer = is_matmul(*node) && x->rank() == 3;
    if (!is_layer && !(x->rank() >= 3 && AttentionParts::of(*node))) continue;
    const auto is_listed = [&](const Tokens& other) {
      return same(other.examples, x->dim(0)) && same(other.length, x->dim(-2));
    };
    if (!x->dim(-2).is(1) && batches.size() < kMostTried &&
        std::ranges::none_of(batches, is_listed))
      batches.push_back({x->dim(0), x->dim(-2)});
  }
  return batches;
}

/// Whether moving the rows costs little beside the layers, so that a full batch gets no slower.
bool pays(const Graph& graph, const RowsRead& rows) {
  constexpr double kProductsPerMove = 2048;
  const auto width = [](const Value* x, const TokenAxes& axes) {
    return static_cast<double>(sym::product(axes.of_row(x->shape())).constant().value_or(1));
  };
  double products = 0;
  std::unordered_map<const Value*, double> moved;
  for (const Picker& picker : rows.pickers()) {
    const Value* x = picker.node->input(picker.operand);
    if (picker.kind != Picker::Kind::keys) moved[x] = width(x, picker.axes);
  }
  for (const auto& node : graph.nodes()) {
    if (!is_matmul(*node) || !is_packed(rows, *node)) continue;
    const TokenAxes& axes = *rows.packed(node->output());
    const Value* left = node->input(0);
    products += width(node->output(), axes) *
                static_cast<double>(count_terms(*node).constant().value_or(1));
    if (rows.packed(left) == nullptr) moved[left] = width(left, axes);
  }
  for (const auto& [x, elements] : moved) products -= kProductsPerMove * elements;
  return products > 0;
}

/// Puts the conditions before the first packed node. False if a size is read from data after that,
/// as the count of tokens must be the last to be read.
bool hoist_conditions(Graph& graph, const RowsRead& rows) {
  const Graph::Nodes& all = graph.nodes();
  const auto first =
      std::ranges::find_if(all, [&](const auto& node) { return is_packed(rows, *node); });
  if (std::any_of(first, all.end(),
                  [](const auto& node) { return !node->op().defined_symbols().empty(); }))
    return false;
  const int64_t start = first - all.begin();

  std::unordered_set<const Node*> early;
  for (const Value* condition : list_conditions(rows)) early.insert(condition->node());
  Graph::Nodes nodes = graph.take_nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!early.contains(node->get())) continue;
    for (const Value* input : (*node)->inputs()) early.insert(input->node());
  }
  std::stable_partition(nodes.begin() + start, nodes.end(),
                        [&](const auto& node) { return early.contains(node.get()); });
  for (auto& node : nodes) graph.put(std::move(node), std::identity());
  return true;
}

/// The inputs of floats that the packed rows are made from.
std::vector<Value*> list_float_sources(const Graph& graph, const RowsRead& rows) {
  std::unordered_set<const Value*> reached;
  for (auto at = graph.nodes().rbegin(); at != graph.nodes().rend(); ++at) {
    const Node& node = **at;
    const auto is_reached = [&](const auto& x) { return reached.contains(x.get()); };
    const TokenAxes* axes = is_packed(rows, node) ? rows.packed(node.output()) : nullptr;
    if (axes == nullptr && std::ranges::none_of(node.outputs(), is_reached)) continue;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (axes == nullptr || rows.operand_axes(node, *axes, i)) reached.insert(node.input(i));
    }
  }
  std::vector<Value*> sources;
  for (const Graph::Input& input : graph.inputs()) {
    if (is_float(input.declared.dtype) && reached.contains(input.value.get()))
      sources.push_back(input.value.get());
  }
  return sources;
}

/// Builds each packed value as [tokens, the axes of a row...], and has the pickers read that.
class Packer {
 public:
  Packer(const RowsRead& rows, std::vector<Value*> float_sources)
      : rows_(rows), float_sources_(std::move(float_sources)) {}

  Value* rebuild(Builder& b, const Node& node) {
    const TokenAxes* axes = rows_.packed(node.output());
    if (axes != nullptr && !spans_) spans_.emplace(b, rows_, float_sources_);
    b.set_origin(node.origin());
    if (axes != nullptr) {
      packed_[node.output()] = compute(b, node, *axes);
      return nullptr;
    }
    if (std::ranges::none_of(node.inputs(), [&](const Value* x) { return packed_.contains(x); }))
      return nullptr;
    if (node.as<Region>() != nullptr) return attend(b, node, nullptr);
    if (const auto* view = node.as<View>()) return read(b, node.input(0), view->shape, view->index);
    std::vector<Value*> operands = node.inputs();
    for (Value*& x : operands) {
      if (packed_.contains(x)) x = unpack(b, x);
    }
    return b.add_like(node, operands);
  }

 private:
  Shape packed_shape(const Value* x, const TokenAxes& axes) const {
    return concatenated({spans_->count}, axes.of_row(x->shape()));
  }
  /// The coordinates in `x` of a packed element, if `x` is the same for all tokens.
  static Shape row_index(const TokenAxes& axes) {
    Shape index = axes.with_row(1);
    for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
      if (!axes.is_row_axis(axis)) index[axis] = 0;
    }
    return index;
  }

  Value* compute(Builder& b, const Node& node, const TokenAxes& axes) {
    if (node.as<Region>() != nullptr) return attend(b, node, &axes);
    std::vector<Value*> operands = node.inputs();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (const auto read = rows_.operand_axes(node, axes, i))
        operands[i] = pack(b, operands[i], *read);
    }
    const Shape shape = packed_shape(node.output(), axes);
    if (const auto* view = node.as<View>()) {
      const Shape row = rows_.packed(node.input(0))->of_row(at_index(view->index, row_index(axes)));
      return b.view(operands[0], shape, concatenated({index_symbol(0)}, row));
    }
    if (node.as<Reshape>() != nullptr) return b.reinterpret(operands[0], shape);
    if (const auto* concat = node.as<Concat>())
      return b.add(Concat(axes.packed_axis(concat->axis)), operands);
    if (const auto* reduce = node.as<Reduce>())
      return b.add(Reduce(reduce->fn, axes.packed_axis(reduce->axis)), operands);
    if (node.as<MatMul>() == nullptr) return b.add_like(node, operands);

    // A batch of one has an axis of its own among those of a row.
    Value* weights = operands[1];
    weights = b.view(weights, {weights->dim(-2), weights->dim(-1)},
                     concatenated(Shape(weights->rank() - 2, 0), index_range(0, 2)));
    const Shape row = anyshape::axes(shape, 1, std::ssize(shape) - 1);
    Value* left = sym::product(row).is(1) ? b.reinterpret(operands[0], {shape[0], weights->dim(0)})
                                          : operands[0];
    return b.reinterpret(b.matmul(left, weights), shape);
  }

  Value* pack(Builder& b, Value* x, const TokenAxes& axes) const {
    if (const auto found = packed_.find(x); found != packed_.end()) return found->second;
    const Shape shape = packed_shape(x, axes);
    Value* small = without_repeats(b, x, x->rank());
    const Shape small_shape = packed_shape(small, axes);
    std::vector<Value*> indices(x->rank());
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      if (!axes.is_row_axis(axis) && !small->dim(axis).is(1))
        indices[axis] = b.view(locate(b, axes.index[axis]), small_shape, {index_symbol(0)});
    }
    if (std::ranges::count(indices, nullptr) == x->rank()) return b.view(x, shape, row_index(axes));
    return b.broadcast_to(b.gather(small, small_shape, row_index(axes), indices, false), shape);
  }

  /// An entry of TokenAxes, for each packed row.
  Value* locate(Builder& b, const sym::Int& entry) const {
    const Tokens& tokens = rows_.tokens();
    const Term source(b, spans_->sources);
    if (same(entry, tokens.example() * tokens.length + index_symbol(1))) return source.value();
    const Term length(b, b.size(sym::max(tokens.length, 1)));
    const Term example = source / length;
    if (same(entry, index_symbol(0))) return example.value();
    const Term position = source - example * length;
    return (same(entry, index_symbol(1)) ? position
                                         : position * Term(b, b.size(tokens.examples)) + example)
        .value();
  }

  /// A view of a packed value's tokens in an [examples, length] table.
  Value* look_up(Builder& b, Value* table, const TokenAxes& axes, const Shape& shape,
                 const Shape& index) const {
    const Tokens& tokens = rows_.tokens();
    Shape at(2, 0);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const sym::Int& entry = axes.index[axis];
      if (const std::optional<int64_t> which = index_axis(entry)) {
        at[*which] = index[axis];
      } else if (!entry.is(0)) {
        const bool is_batch_first = same(entry, index_symbol(0) * tokens.length + index_symbol(1));
        table = is_batch_first ? table : b.transpose(table, {1, 0});
        return b.view(b.reinterpret(table, {tokens.examples * tokens.length}), shape,
                      {index[axis]});
      }
    }
    return b.view(table, shape, at);
  }

  /// A view of the value, in which tokens that are left out show another's row.
  Value* read(Builder& b, const Value* x, const Shape& shape, const Shape& index) const {
    const TokenAxes& axes = *rows_.packed(x);
    std::vector<Value*> indices(packed_.at(x)->rank());
    indices[0] = look_up(b, spans_->rows, axes, shape, index);
    return b.gather(packed_.at(x), shape, concatenated({0}, axes.of_row(index)), indices, false);
  }

  Value* unpack(Builder& b, const Value* x) const {
    const Shape index = index_range(0, x->rank());
    const Term is_kept(b, look_up(b, spans_->is_kept, *rows_.packed(x), x->shape(), index));
    return where(is_kept, {b, read(b, x, x->shape(), index)}, 0).value();
  }

  /// `axes` are those of the result, if that is packed.
  Value* attend(Builder& b, const Node& node, const TokenAxes* axes) const {
    const AttentionParts parts = AttentionParts::of(node).value();
    const int64_t last = node.output()->rank() - 1;
    // The operands are made first, so that they stay outside the region.
    std::unordered_map<const Value*, std::pair<Value*, int64_t>> operands;
    for (const Value* inside : {parts.queries(), parts.keys(), parts.values()}) {
      Value* x = operand_for(node, inside);
      const TokenAxes* own = inside == parts.queries() ? axes : rows_.packed(x);
      if (own == nullptr) continue;
      const int64_t axis = inside == parts.keys() ? last : last - 1;
      const Shape shape = with_dim(with_dim(x->shape(), 0, 1), axis, spans_->count);
      const Shape index = concatenated({index_symbol(axis)}, own->of_row(index_range(0, last + 1)));
      operands[inside] = {b.view(pack(b, x, *own), shape, index), axis};
    }
    Value* result = edit_region(b, node, [&](const Value* inside, Value* copy) {
      if (const auto found = operands.find(inside); found != operands.end()) {
        return b.add(Unpack(found->second.second, rows_.tokens().length),
                     {found->second.first, spans_->spans});
      }
      const bool packs = axes != nullptr && inside == parts.second->output();
      return packs ? b.add(Pack(last - 1, spans_->count), {copy, spans_->spans}) : copy;
    });
    if (axes == nullptr) return result;
    return b.view(result, packed_shape(node.output(), *axes),
                  with_dim(row_index(*axes), last - 1, index_symbol(0)));
  }

  const RowsRead& rows_;
  std::vector<Value*> float_sources_;
  std::optional<TokenSpans> spans_;
  std::unordered_map<const Value*, Value*> packed_;
};

}  // namespace

bool RemovePadding::run(Graph& graph) const {
  for (const Tokens& tokens : list_batches(graph)) {
    const RowsRead rows(graph, tokens);
    if (!pays(graph, rows) || !hoist_conditions(graph, rows)) continue;
    Packer packer(rows, list_float_sources(graph, rows));
    return rewrite(graph, [&](Builder& b, const Node& node) { return packer.rebuild(b, node); });
  }
  return false;
}

}  // namespace anyshape
