#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "passes/passes.h"
#include "passes/regions.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

bool is_float_matmul(const Node& node) {
  return node.as<MatMul>() != nullptr && node.output()->dtype() == DType::f32;
}

/// Exporters guard against fully masked rows with select(is_nan(p), 0, p).
Value* absorb_nan_guard(Builder& b, const Node& node) {
  if (!is(node.output(), Fn::select)) return nullptr;
  const Value* weights = node.input(2);
  const bool is_guard = weights->made_by<Softmax>() != nullptr && is(node.input(0), Fn::is_nan) &&
                        node.input(0)->operand(0) == weights && uniform_value(node.input(1)) == 0;
  return is_guard ? b.add(Softmax(true), {weights->operand(0)}) : nullptr;
}

/// `x` without a constant factor, which goes into `scale`.
Value* unscaled(Builder& b, Value* x, double& scale) {
  const auto* view = x->made_by<View>();
  const auto parts = split_scale(view != nullptr ? x->operand(0) : x);
  // An extreme factor may be what keeps the products in range.
  if (!parts || !(std::fabs(std::log2(std::fabs(parts->second))) <= 10)) return x;
  scale *= parts->second;
  return view != nullptr ? b.view(parts->first, view->shape, view->index) : parts->first;
}

/// Scaling the scores is free inside the region, while scaling queries and keys copies both.
Value* scale_after_matmul(Builder& b, const Node& node) {
  if (!is_float_matmul(node)) return nullptr;
  double scale = 1;
  Value* left = unscaled(b, node.input(0), scale);
  Value* right = unscaled(b, node.input(1), scale);
  if (left == node.input(0) && right == node.input(1)) return nullptr;
  return b.apply(Fn::mul, b.add(MatMul(), {left, right}), scale);
}

/// Dividing scores is slow, and their own rounding is larger than that of the inverse.
Value* multiply_by_inverse(Builder& b, const Node& node) {
  const auto parts = split_constant(node.output(), Fn::div);
  const bool divides_scores =
      parts && parts->first->node() != nullptr && is_float_matmul(*parts->first->node());
  return divides_scores && parts->second >= 1 && parts->second <= 1024
             ? b.apply(Fn::mul, parts->first, 1 / parts->second)
             : nullptr;
}

}  // namespace

bool SimplifyAttention::run(Graph& graph) const {
  bool changed = false;
  for (const auto rule : {absorb_nan_guard, scale_after_matmul, multiply_by_inverse})
    changed |= rewrite(graph, rule);
  return changed;
}

bool RecognizeAttention::run(Graph& graph) const {
  const GroupFinder finder(graph, FuseRegions().max_nodes);
  std::vector<Group> groups;
  std::unordered_set<const Node*> taken;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (taken.contains(node->get()) || !is_float_matmul(**node)) continue;
    Group group = finder.grow(**node, true);
    const Node& first = *group.members.back();
    const auto is_softmax = [](const Node* member) { return member->as<Softmax>() != nullptr; };
    // Constant matrices are better packed once than on every call.
    const auto has_weights = [](const Node& matmul) {
      const Value* right = matmul.input(1);
      return (right->made_by<View>() != nullptr ? right->operand(0) : right)->made_by<Constant>() !=
             nullptr;
    };
    if (!is_float_matmul(first) || std::ranges::none_of(group.members, is_softmax) ||
        has_weights(first) || has_weights(**node))
      continue;
    taken.insert(group.members.begin(), group.members.end());
    groups.push_back(std::move(group));
  }
  outline(graph, groups);
  return !groups.empty();
}

}  // namespace anyshape
