#include <algorithm>
#include <cmath>

#include "base/scalar.h"
#include "ir/ops.h"
#include "passes/edit_region.h"
#include "passes/masks.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// Whether `x` only rearranges a constant whose elements are as small as scores.
bool is_small_bias(const Value* x) {
  constexpr int64_t kMostElements = 1 << 16;
  constexpr double kLargest = 100;
  while (x->made_by<View>() != nullptr || x->made_by<Reshape>() != nullptr ||
         x->made_by<Gather>() != nullptr)
    x = x->operand(0);
  const auto* constant = x->made_by<Constant>();
  if (constant == nullptr || constant->value.element_count() > kMostElements) return false;
  for (int64_t i = 0; i < constant->value.element_count(); ++i) {
    if (!(std::fabs(read_element<double>(constant->value, i)) <= kLargest)) return false;
  }
  return true;
}

/// The terms of a sum that could hide a key, or null.
Value* without_small_biases(Builder& b, Value* x) {
  if (is_small_bias(x)) return nullptr;
  const auto* view = x->made_by<View>();
  const Value* sum = view != nullptr ? x->operand(0) : x;
  for (size_t side = 0; side < 2 && is(sum, Fn::add); ++side) {
    if (!is_small_bias(sum->operand(side))) continue;
    Value* rest = sum->operand(1 - side);
    return view != nullptr ? b.view(rest, view->shape, view->index) : rest;
  }
  return x;
}

/// Follows the scores through a region, and does to zeros what it does to them. So it ends with
/// the penalty that the masks put on each key.
class Penalty {
 public:
  Penalty(Builder& b, const Node& region, LightValues& light)
      : b_(b), region_(region), light_(light) {}

  /// Null if there is none, or the scores take a step that this cannot follow.
  Value* find(const AttentionParts& parts) {
    const Value* scores = parts.scores;
    bool is_weighed = false;
    for (const auto& node : region_.as<Region>()->body->nodes()) {
      const int64_t uses = std::ranges::count(node->inputs(), scores);
      if (uses == 0) continue;
      if (node.get() == parts.second) return is_weighed ? penalty_ : nullptr;
      const size_t side = std::ranges::find(node->inputs(), scores) - node->inputs().begin();
      if (uses > 1 || !read_operands(*node, side)) return nullptr;
      if (node->as<Softmax>() != nullptr && !is_weighed) {
        is_weighed = true;
      } else if (!(is_weighed ? keeps_zeros(*node, side) : follow(*node, side))) {
        return nullptr;
      }
      scores = node->output();
    }
    return nullptr;
  }

 private:
  /// Copies the node's operands out of the region, but for the scores. False unless all are light.
  bool read_operands(const Node& node, size_t side) {
    operands_.assign(node.inputs().size(), nullptr);
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (i == side) continue;
      operands_[i] = copy_out(b_, region_, node.input(i));
      if (!light_.contains(operands_[i])) return false;
    }
    return true;
  }

  bool keeps_zeros(const Node& node, size_t side) const {
    const Value* y = node.output();
    return node.as<Cast>() != nullptr || is(y, Fn::mul) ||
           (is(y, Fn::select) && side > 0 && uniform_value(operands_[3 - side]) == 0);
  }

  bool follow(const Node& node, size_t side) {
    const Value* y = node.output();
    if (!is_float(y->dtype())) return false;
    if (is(y, Fn::mul) || (is(y, Fn::div) && side == 0)) {
      const double factor = uniform_value(operands_[1 - side]).value_or(NAN);
      if (!(factor >= 0x1p-10 && factor <= 0x1p10)) return false;
      if (penalty_ == nullptr) return true;
    } else if (is(y, Fn::tanh)) {
      return penalty_ == nullptr;
    } else if (node.as<Cast>() != nullptr) {
      if (penalty_ == nullptr) return true;
    } else if (is(y, Fn::add) || (is(y, Fn::sub) && side == 0)) {
      Value*& term = operands_[1 - side] = without_small_biases(b_, operands_[1 - side]);
      if (term == nullptr) return true;
      if (penalty_ == nullptr && is(y, Fn::add)) {
        penalty_ = term;
        return true;
      }
    } else if (!is(y, Fn::max) && !(is(y, Fn::select) && side > 0)) {
      return false;
    }
    operands_[side] =
        penalty_ != nullptr ? penalty_ : b_.filled(y->shape(), 0, node.input(side)->dtype());
    penalty_ = b_.add_like(node, operands_);
    return true;
  }

  Builder& b_;
  const Node& region_;
  LightValues& light_;
  std::vector<Value*> operands_;
  Value* penalty_ = nullptr;
};

}  // namespace

bool SkipHiddenKeys::run(Graph& graph) const {
  LightValues light;
  return rewrite(graph, [&](Builder& b, const Node& node) -> Value* {
    const std::optional<AttentionParts> parts = AttentionParts::of(node);
    if (!parts || parts->ranges != nullptr) return nullptr;
    b.set_origin(parts->first->origin());
    Value* penalty = Penalty(b, node, light).find(*parts);
    if (penalty == nullptr) return nullptr;
    Value* ranges = b.add(VisibleRange(gap), {b.cast(penalty, DType::f32)});
    return edit_region(b, node, [&](const Value* inside, Value* copy) {
      return inside == parts->scores ? b.add(KeyRange(), {copy, ranges}) : copy;
    });
  });
}

}  // namespace anyshape
