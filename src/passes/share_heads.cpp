#include <algorithm>

#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// An axis of a matmul's batch, as two of which the second is the repeats.
struct Split {
  int64_t axis;
  sym::Int distinct;
  sym::Int repeats;

  Value* apply(Builder& b, Value* x) const {
    Shape shape = with_dim(x->shape(), axis, repeats);
    shape.insert(shape.begin() + axis, distinct);
    Shape index = index_range(0, x->rank() + 1);
    index[axis] = index[axis] * repeats + index[axis + 1];
    index.erase(index.begin() + axis + 1);
    return b.view(x, shape, index);
  }
};

/// If `x` is a reshape that merges a broadcast axis into the one before it.
std::optional<Split> find_repeats(const Builder& b, const Value* x) {
  if (x->made_by<Reshape>() == nullptr) return std::nullopt;
  const Value* source = x->operand(0);
  const auto* view = source->made_by<View>();
  if (view == nullptr || source->rank() != x->rank() + 1) return std::nullopt;
  for (int64_t axis = 0; axis < x->rank() - 2; ++axis) {
    const Split split{axis, source->dim(axis), source->dim(axis + 1)};
    Shape merged = with_dim(source->shape(), axis, split.distinct * split.repeats);
    merged.erase(merged.begin() + axis + 1);
    if (!view->varies_along(axis + 1) && !split.repeats.is(1) &&
        proves_equal(b.facts(), merged, x->shape()))
      return split;
  }
  return std::nullopt;
}

/// Builds the work that leads from the scores to `x` again, with the axis split.
class Splitter {
 public:
  Splitter(Builder& b, Split split) : b_(b), split_(std::move(split)) {}

  Value* rebuild(Value* x) {
    if (!leads_from_scores(x)) return split_.apply(b_, x);
    if (rebuilt_.contains(x)) return rebuilt_[x];
    const Node& node = *x->node();
    std::vector<Value*> operands;
    for (Value* operand : node.inputs())
      operands.push_back(is_matmul(node) ? split_.apply(b_, operand) : rebuild(operand));
    b_.set_origin(node.origin());
    if (const auto* map = node.as<Elementwise>()) return rebuilt_[x] = b_.add(*map, operands);
    if (const auto* cast = node.as<Cast>()) return rebuilt_[x] = b_.add(*cast, operands);
    if (const auto* softmax = node.as<Softmax>()) return rebuilt_[x] = b_.add(*softmax, operands);
    return rebuilt_[x] = b_.add(MatMul(), operands);
  }

 private:
  bool leads_from_scores(const Value* x) {
    if (x->made_by<MatMul>() != nullptr) return true;
    if (x->made_by<Elementwise>() == nullptr && x->made_by<Cast>() == nullptr &&
        x->made_by<Softmax>() == nullptr)
      return false;
    // A longer chain would not fuse.
    if (!leads_.contains(x) && leads_.size() < FuseRegions().max_nodes) {
      leads_[x] = false;
      const bool leads = std::ranges::any_of(
          x->node()->inputs(), [&](const Value* operand) { return leads_from_scores(operand); });
      leads_[x] = leads;
    }
    return leads_.contains(x) && leads_[x];
  }

  Builder& b_;
  Split split_;
  std::unordered_map<const Value*, bool> leads_;
  std::unordered_map<const Value*, Value*> rebuilt_;
};

}  // namespace

bool ShareHeads::run(Graph& graph) const {
  return rewrite(graph, [](Builder& b, const Node& node) -> Value* {
    if (node.as<MatMul>() == nullptr) return nullptr;
    const std::optional<Split> split = find_repeats(b, node.input(1));
    if (!split) return nullptr;
    Value* weights = Splitter(b, *split).rebuild(node.input(0));
    b.set_origin(node.origin());
    return b.reinterpret(b.add(MatMul(), {weights, split->apply(b, node.input(1))}),
                         node.output()->shape());
  });
}

}  // namespace anyshape
