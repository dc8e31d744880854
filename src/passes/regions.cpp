#include "passes/regions.h"

#include <fmt/core.h>

#include <algorithm>

#include "passes/rewrite.h"

namespace anyshape {
namespace {

bool is_row_op(const Node& node) { return dynamic_cast<const RowOp*>(&node.op()) != nullptr; }
bool is_positions(const Node& node) {
  return dynamic_cast<const Positions*>(&node.op()) != nullptr;
}

bool quantizes(const Node& node) { return node.as<QuantizeRows>() != nullptr; }

bool is_pointwise(const Node& node) {
  return node.as<Elementwise>() != nullptr || node.as<Cast>() != nullptr ||
         node.as<Gather>() != nullptr || node.as<Size>() != nullptr ||
         node.as<BitCast>() != nullptr;
}

/// The range of a node's operands that it reads element by element.
std::pair<size_t, size_t> tiled_operands(const Node& node) {
  if (is_matmul(node) || quantizes(node)) return {0, 1};
  if (node.as<Scatter>() != nullptr) return {1, 2};
  return {node.as<Gather>() != nullptr ? 1 : 0, node.inputs().size()};
}

/// The shape that a growing group iterates over, and what that allows in.
class Domain {
 public:
  explicit Domain(const Node& root) : shape_(root.output()->shape()) {
    const auto* reduce = root.as<Reduce>();
    if (reduce != nullptr || is_matmul(root) || is_positions(root) || quantizes(root))
      shape_ = root.input(0)->shape();
    if (root.as<Scatter>() != nullptr) shape_ = root.input(1)->shape();
    is_pointwise_only_ = root.as<Scatter>() != nullptr || is_positions(root) ||
                         (reduce != nullptr && reduce->axis != std::ssize(shape_) - 1);
    needs_rows_ = is_pointwise_only_ || reduce != nullptr || is_row_op(root) || quantizes(root);
  }

  bool admit(const Node& node) {
    if (is_pointwise(node)) return true;
    if (is_pointwise_only_) return false;
    const Value* result = node.output();
    const bool is_full = same(result->shape(), shape_);
    if (node.as<Iota>() != nullptr) return is_full && !shape_[0].is(1);
    if (const Value* source = per_row_source(result)) {
      return is_full && source->node() != nullptr &&
             (is_pointwise(*source->node()) || source->made_by<Reduce>() != nullptr);
    }
    if (const auto* reduce = node.as<Reduce>();
        reduce != nullptr && reduce->axis == result->rank() - 1) {
      // A group that so far holds only per-row values learns here how long its rows are.
      if (!needs_rows_ && shape_.back().is(1)) shape_ = node.input(0)->shape();
      if (!same(node.input(0)->shape(), shape_)) return false;
    } else if (!is_row_op(node) || !is_full) {
      return false;
    }
    needs_rows_ = true;
    return true;
  }

  bool admits_matmul(const Node& node, bool whole_rows) const {
    return (whole_rows || !needs_rows_) && same(node.output()->shape(), shape_);
  }

 private:
  Shape shape_;
  bool is_pointwise_only_ = false;
  bool needs_rows_ = false;
};

}  // namespace

bool needs_region(const Node& node) {
  return is_pointwise(node) || is_matmul(node) || is_row_op(node) || node.as<Reduce>() != nullptr ||
         node.as<Iota>() != nullptr || node.as<Seed>() != nullptr ||
         node.as<Scatter>() != nullptr || is_positions(node) || quantizes(node);
}

std::vector<const Node*> GroupFinder::find_layer(const Value* x) const {
  constexpr size_t kMostSteps = 8;
  std::vector<const Node*> nodes;
  for (const Node* node = x->node(); node != nullptr && nodes.size() <= kMostSteps;
       node = x->node()) {
    nodes.push_back(node);
    if (is_matmul(*node)) return nodes;
    if ((node->as<Elementwise>() == nullptr && node->as<Cast>() == nullptr) ||
        nodes.size() >= max_nodes_)
      break;

    const auto is_running = [](const Value* y) { return y->made_by<View>() == nullptr; };
    if (std::ranges::count_if(node->inputs(), is_running) != 1) break;
    x = *std::ranges::find_if(node->inputs(), is_running);
    if (uses_.at(x) != 1) break;
  }
  return {};
}

Group GroupFinder::grow(const Node& root, bool whole_rows) const {
  Group group{&root, {&root}};
  if (is_matmul(root) && !whole_rows) return group;
  Domain domain(root);
  std::unordered_map<const Value*, int> uses_inside;
  std::vector<std::vector<const Node*>> layers;
  for (size_t next = 0; next < group.members.size(); ++next) {
    const Node& member = *group.members[next];
    const auto [begin, end] = tiled_operands(member);
    for (size_t i = begin; i < end; ++i) {
      const Value* operand = member.input(i);
      const Node* producer = operand->node();
      if (++uses_inside[operand] < uses_.at(operand) || producer == nullptr ||
          group.members.size() >= max_nodes_)
        continue;
      if (std::vector<const Node*> layer = find_layer(operand); !layer.empty()) {
        layers.push_back(std::move(layer));
      } else if (domain.admit(*producer)) {
        group.members.push_back(producer);
      }
    }
  }

  const auto layer = std::ranges::find_if(layers, [&](const std::vector<const Node*>& nodes) {
    return domain.admits_matmul(*nodes.back(), whole_rows);
  });
  if (layer != layers.end())
    group.members.insert(group.members.end(), layer->begin(), layer->end());
  // Work on single elements is better off in the kernel before.
  if (quantizes(root) &&
      std::ranges::none_of(group.members, [](const Node* node) { return is_row_op(*node); }))
    group.members.resize(1);
  return group;
}

void outline(Graph& graph, const std::vector<Group>& groups) {
  struct Body {
    const Node* root;
    std::shared_ptr<Graph> graph;
    std::vector<Value*> operands = {};
    std::unordered_map<const Value*, Value*> inside = {};
  };
  std::unordered_map<const Node*, std::shared_ptr<Body>> bodies;
  for (const Group& group : groups) {
    const auto body =
        std::make_shared<Body>(Body{group.root, std::make_shared<Graph>(graph.subgraph())});
    for (const Node* member : group.members) bodies[member] = body;
  }
  std::unordered_map<const Value*, Value*> replacements;
  const auto current = [&](Value* value) {
    return replacements.contains(value) ? replacements[value] : value;
  };

  for (auto& taken : graph.take_nodes()) {
    if (!bodies.contains(taken.get())) {
      graph.put(std::move(taken), current);
      continue;
    }
    Body& body = *bodies[taken.get()];
    const Node* node = body.graph->put(std::move(taken), [&](Value* value) {
      Value*& inside = body.inside[value];
      if (inside == nullptr) {
        inside = body.graph->add_input(fmt::format("x{}", body.operands.size()), value->type());
        body.operands.push_back(current(value));
      }
      return inside;
    });
    body.inside[node->output()] = node->output();
    if (node != body.root) continue;
    body.graph->set_outputs({node->output()});
    replacements[node->output()] =
        graph.add(std::make_unique<Region>(body.graph), body.operands)->output();
  }
  std::vector<Value*> outputs = graph.outputs();
  for (Value*& output : outputs) output = current(output);
  graph.set_outputs(std::move(outputs));
}

}  // namespace anyshape
