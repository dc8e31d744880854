#include "passes/rows_read.h"

#include <algorithm>

#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// The parts of an attention whose queries, keys and values can each be unpacked.
std::optional<AttentionParts> packable_attention(const Node& node) {
  const std::optional<AttentionParts> parts = AttentionParts::of(node);
  if (!parts || parts->spans != nullptr || parts->scores->rank() < 3) return std::nullopt;
  const auto uses = count_uses(*node.as<Region>()->body);
  for (const Value* x : {parts->queries(), parts->keys(), parts->values()}) {
    if (x->node() != nullptr || uses.at(x) != 1) return std::nullopt;
  }
  return parts;
}

const Value* parameter(const Node& region, size_t operand) {
  return region.as<Region>()->body->inputs()[operand].value.get();
}

/// A matmul or a quantizer, whose other operands are weights.
bool has_weights(const Node& node) { return is_matmul(node) || node.as<QuantizeRows>() != nullptr; }

}  // namespace

RowsRead::RowsRead(const Graph& graph, Tokens tokens)
    : facts_(graph.facts()), tokens_(std::move(tokens)) {
  for (const Value* output : graph.outputs()) demand(output, std::nullopt);
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) visit(**node);

  // Packing starts at the first matmul. So lookups see all their indices, and refuse a bad one.
  const auto is_packed = [&](const Value* x) { return packed_.contains(x); };
  for (const auto& node : graph.nodes()) {
    const auto found = node->outputs().size() == 1 ? demands_.find(node->output()) : demands_.end();
    if (found != demands_.end() && found->second &&
        (is_matmul(*node) || node->as<Region>() != nullptr ||
         std::ranges::any_of(node->inputs(), is_packed)))
      packed_.emplace(found->first, *found->second);
  }
  std::erase_if(pickers_, [&](const Picker& picker) {
    return !is_packed(picker.node->input(picker.operand));
  });
}

const TokenAxes* RowsRead::packed(const Value* x) const {
  const auto found = packed_.find(x);
  return found != packed_.end() ? &found->second : nullptr;
}

void RowsRead::demand(const Value* x, const std::optional<TokenAxes>& axes) {
  std::optional<TokenAxes>& known = demands_.try_emplace(x, axes).first->second;
  if (known && (!axes || !same(known->index, axes->index))) known.reset();
}

void RowsRead::visit(const Node& node) {
  std::optional<TokenAxes> result;
  if (node.outputs().size() == 1) {
    std::optional<TokenAxes>& wanted = demands_[node.output()];
    if (wanted && !can_pack(node, *wanted)) wanted.reset();
    result = wanted;
  }
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    std::optional<TokenAxes> axes = result ? operand_axes(node, *result, i) : std::nullopt;
    if (!result || (!axes && node.as<Region>() != nullptr)) {
      if (const std::optional<Picker> picker = as_picker(node, i))
        axes = pickers_.emplace_back(*picker).axes;
    }
    demand(node.input(i), axes);
  }
}

bool RowsRead::can_pack(const Node& node, const TokenAxes& axes) const {
  const Value* x = node.output();
  const int64_t last = x->rank() - 1;
  if (node.as<View>() != nullptr || node.as<Reshape>() != nullptr)
    return through_layout(node, axes).has_value();
  if (const auto* concat = node.as<Concat>()) return axes.is_row_axis(concat->axis);
  if (const auto* reduce = node.as<Reduce>()) return axes.is_row_axis(reduce->axis);
  if (packable_attention(node)) {
    const std::optional<TokenAxes> queries = in_attention(x, last - 1);
    return queries && same(queries->index, axes.index);
  }
  for (int64_t axis = 0; node.as<MatMul>() != nullptr && axis < last - 1; ++axis) {
    if (varies_along(node.input(1), axis)) return false;
  }
  if (has_weights(node) || dynamic_cast<const RowOp*>(&node.op()) != nullptr)
    return axes.is_row_axis(last);
  return node.as<Elementwise>() != nullptr || node.as<Cast>() != nullptr;
}

std::optional<TokenAxes> RowsRead::operand_axes(const Node& node, const TokenAxes& result,
                                                size_t i) const {
  if (node.as<View>() != nullptr || node.as<Reshape>() != nullptr)
    return through_layout(node, result);
  const bool is_by_token = node.as<Region>() != nullptr
                               ? parameter(node, i) == AttentionParts::of(node).value().queries()
                               : i == 0 || !has_weights(node);
  return is_by_token ? std::optional(result) : std::nullopt;
}

std::optional<TokenAxes> RowsRead::through_layout(const Node& node, const TokenAxes& result) const {
  const Shape& from = node.input(0)->shape();
  const Shape& to = node.output()->shape();
  if (std::ssize(to) + 2 > kMaxRank) return std::nullopt;
  if (const auto* view = node.as<View>())
    return tokens_.at(from, at_index(view->index, result.with_row(2)));
  const sym::Facts facts =
      index_facts(facts_, concatenated({tokens_.examples, tokens_.length}, result.of_row(to)));
  return tokens_.at(from, simplify(facts, at_index(reshape_index(from, to), result.with_row(2))));
}

std::optional<TokenAxes> RowsRead::in_attention(const Value* x, int64_t axis) const {
  return same(x->dim(0), tokens_.examples) ? tokens_.along(x->shape(), {0, axis}) : std::nullopt;
}

std::optional<TokenAxes> RowsRead::masked_by(const Value* mask) {
  Axes varying = all_axes(mask->rank());
  std::erase_if(varying, [&](int64_t axis) { return !varies_along(mask, axis); });
  std::optional<TokenAxes> axes = tokens_.along(mask->shape(), varying);
  return axes && light_.contains(mask) ? axes : std::nullopt;
}

std::optional<Picker> RowsRead::as_picker(const Node& node, size_t operand) {
  using enum Picker::Kind;
  const Value* x = node.input(operand);
  if (node.outputs().size() != 1 || !is_float(x->dtype()) || light_.contains(x))
    return std::nullopt;
  const auto picker = [&](Picker::Kind kind, const std::optional<TokenAxes>& axes) {
    return axes ? std::optional(Picker{kind, &node, operand, *axes}) : std::nullopt;
  };
  const int64_t last = x->rank() - 1;

  if (is(node.output(), Fn::mul)) return picker(weights, masked_by(node.input(1 - operand)));
  if (is(node.output(), Fn::select)) return picker(condition, masked_by(node.input(0)));
  if (node.as<MatMul>() != nullptr && operand == 1) {
    std::optional<TokenAxes> axes = masked_by(node.input(0));
    if (!axes || !axes->is_row_axis(last - 1)) return std::nullopt;
    std::swap(axes->index[last - 1], axes->index[last]);
    return picker(weights, axes);
  }
  if (const auto* view = node.as<View>(); view != nullptr && last >= 1) {
    const std::optional<TokenAxes> axes = tokens_.along(x->shape(), {0, 1});
    const size_t along = axes && same(axes->index[0], index_symbol(1)) ? 0 : 1;
    return has_index(view->index[along]) ? std::nullopt : picker(position, axes);
  }
  if (node.as<Gather>() != nullptr && operand == 0) {
    const auto is_light = [&](const Value* index) { return light_.contains(index); };
    const bool has_two = node.inputs().size() == 3;
    if (node.inputs().size() > 3 ||
        !std::all_of(node.inputs().begin() + 1, node.inputs().end(), is_light))
      return std::nullopt;
    const std::optional<TokenAxes> axes = tokens_.along(x->shape(), {0, 1});
    return axes && (has_two || same(axes->index[0], index_symbol(1))) ? picker(indices, axes)
                                                                      : std::nullopt;
  }
  if (const auto parts = packable_attention(node); parts && parts->ranges != nullptr) {
    if (parameter(node, operand) == parts->keys()) return picker(keys, in_attention(x, last));
    if (parameter(node, operand) == parts->values()) return picker(keys, in_attention(x, last - 1));
  }
  return std::nullopt;
}

}  // namespace anyshape
