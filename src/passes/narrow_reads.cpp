#include <algorithm>

#include "ir/axes.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// A stretch of each axis of a value.
struct Box {
  Shape starts;
  Shape counts;

  static Box whole(const Value* x) { return {Shape(x->rank(), 0), x->shape()}; }
  bool is_whole(const Value* x) const { return same(counts, x->shape()); }
  void copy_axis(int64_t axis, const Box& from, int64_t its_axis) {
    starts[axis] = from.starts[its_axis];
    counts[axis] = from.counts[its_axis];
  }
  /// The coordinates in the value of each element of the box.
  Shape index() const {
    Shape index = index_range(0, std::ssize(starts));
    for (size_t axis = 0; axis < index.size(); ++axis)
      index[axis] = counts[axis].is(1) ? starts[axis] : index[axis] + starts[axis];
    return index;
  }
};

/// The part of its source that a box of a view shows.
Box through_view(const Value* x, const Box& box, const sym::Facts& facts) {
  const Value* source = x->operand(0);
  Box read = Box::whole(source);
  const Shape index = at_index(x->made_by<View>()->index, box.index());
  for (int64_t axis = 0; axis < source->rank(); ++axis) {
    const Affine position = as_affine(index[axis], x->rank()).value();
    const std::optional<int64_t> along = index_axis(index[axis] - position.offset);
    if (!along && has_index(index[axis])) continue;
    const sym::Int start = facts.simplify(position.offset);
    const sym::Int count = along ? box.counts[*along] : 1;
    const sym::Int& dim = source->dim(axis);
    // A size from data may not be known yet when the source is computed.
    if (!same(count, dim) && std::max(facts.stage(start), facts.stage(count)) <= facts.stage(dim) &&
        facts.proves(start >= 0 && count >= 0 && start + count <= dim))
      std::tie(read.starts[axis], read.counts[axis]) = std::pair(start, count);
  }
  return read;
}

/// For each axis of a reshape, the axis of its operand that it is, or -1.
Axes find_kept_axes(const Value* x) {
  const Shape index = reshape_index(x->operand(0)->shape(), x->shape());
  Axes kept(x->rank(), -1);
  for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
    const std::optional<int64_t> own = index_axis(index[axis]);
    if (own && same(x->dim(*own), x->operand(0)->dim(axis))) kept[*own] = axis;
  }
  return kept;
}

/// Whether the node can compute a stretch of this axis alone. One that may refuse its data, as a
/// gather or a division of integers does, sees all of it.
bool can_narrow(const Node& node, int64_t axis) {
  const Value* x = node.output();
  if (node.as<Reshape>() != nullptr) return find_kept_axes(x)[axis] >= 0;
  if (const auto* concat = node.as<Concat>()) return axis != concat->axis;
  if (const auto* reduce = node.as<Reduce>()) return axis != reduce->axis;
  // Weights that are cut to a size that varies could not be packed.
  if (is_matmul(node) || node.as<QuantizeRows>() != nullptr ||
      dynamic_cast<const RowOp*>(&node.op()) != nullptr)
    return axis < x->rank() - 1;
  return node.as<View>() != nullptr || node.as<Cast>() != nullptr ||
         (node.as<Elementwise>() != nullptr &&
          (is_float(x->dtype()) || x->dtype() == DType::boolean));
}

/// What a node reads of an operand, to compute this box.
Box read_of(const Node& node, size_t operand, const Box& box, const sym::Facts& facts) {
  const Value* x = node.output();
  if (node.as<View>() != nullptr) return through_view(x, box, facts);
  Box read = Box::whole(node.input(operand));
  const bool is_weights =
      operand > 0 && (node.as<NarrowLinear>() != nullptr || node.as<Linear>() != nullptr ||
                      node.as<QuantizeRows>() != nullptr);
  for (int64_t axis = 0; axis < x->rank() && !is_weights; ++axis) {
    const bool is_row_of_left = node.as<MatMul>() != nullptr && axis == x->rank() - 2;
    if (same(box.counts[axis], x->dim(axis)) || (is_row_of_left && operand == 1)) continue;
    read.copy_axis(node.as<Reshape>() != nullptr ? find_kept_axes(x)[axis] : axis, box, axis);
  }
  return read;
}

class Narrower {
 public:
  explicit Narrower(const Graph& graph) : facts_(graph.facts()) {
    for (const Value* output : graph.outputs()) demand(output, Box::whole(output));
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) visit(**node);
  }

  /// Nothing is gained unless a matmul does less.
  bool gains() const { return gains_; }

  Value* rebuild(Builder& b, const Node& node) {
    const auto found = boxes_.find(node.output());
    const auto is_narrowed = [&](const Value* x) { return narrowed_.contains(x); };
    if (found == boxes_.end()) return nullptr;
    const Box& box = found->second;
    const bool is_whole = box.is_whole(node.output());
    if (is_whole && std::ranges::none_of(node.inputs(), is_narrowed)) return nullptr;

    Value* result = nullptr;
    if (const auto* view = node.as<View>()) {
      result = read(b, node.input(0), box.counts, at_index(view->index, box.index()));
    } else {
      std::vector<Value*> operands;
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        const Box part = read_of(node, i, box, facts_);
        operands.push_back(read(b, node.input(i), part.counts, part.index()));
      }
      result = node.as<Reshape>() != nullptr ? b.reinterpret(operands[0], box.counts)
                                             : b.add_like(node, operands);
    }
    if (is_whole) return result;
    narrowed_[node.output()] = result;
    return nullptr;
  }

 private:
  /// Where readers differ on an axis, all of it is computed.
  void demand(const Value* x, const Box& box) {
    Box& known = boxes_.try_emplace(x, box).first->second;
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      if (!same(known.starts[axis], box.starts[axis]) ||
          !same(known.counts[axis], box.counts[axis]))
        known.copy_axis(axis, Box::whole(x), axis);
    }
  }

  void visit(const Node& node) {
    if (node.outputs().size() != 1 || !boxes_.contains(node.output())) {
      for (const Value* input : node.inputs()) demand(input, Box::whole(input));
      return;
    }
    const Value* x = node.output();
    Box& box = boxes_.at(x);
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      if (!same(box.counts[axis], x->dim(axis)) && !can_narrow(node, axis))
        box.copy_axis(axis, Box::whole(x), axis);
    }
    gains_ |= is_matmul(node) && !box.is_whole(x);
    for (size_t i = 0; i < node.inputs().size(); ++i)
      demand(node.input(i), read_of(node, i, box, facts_));
  }

  /// A view of `x`, which lies within its box.
  Value* read(Builder& b, Value* x, const Shape& shape, Shape index) const {
    const auto found = narrowed_.find(x);
    if (found == narrowed_.end()) return b.view(x, shape, index);
    for (size_t axis = 0; axis < index.size(); ++axis)
      index[axis] = index[axis] - boxes_.at(x).starts[axis];
    return b.view(found->second, shape, index);
  }

  const sym::Facts& facts_;
  std::unordered_map<const Value*, Box> boxes_;  // What is computed of each value.
  std::unordered_map<const Value*, Value*> narrowed_;
  bool gains_ = false;
};

}  // namespace

bool NarrowReads::run(Graph& graph) const {
  Narrower narrower(graph);
  return narrower.gains() &&
         rewrite(graph, [&](Builder& b, const Node& node) { return narrower.rebuild(b, node); });
}

}  // namespace anyshape
