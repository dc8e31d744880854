#include "ir/graph.h"

#include <utility>

#include "base/error.h"

namespace anyshape {
namespace {

void check_rank(const Type& type) {
  if (std::ssize(type.shape) > kMaxRank) {
    fail("A tensor has {} axes, and the limit is {}.", type.shape.size(), kMaxRank);
  }
}

}  // namespace

Value* Graph::add_input(std::string name, Type type) {
  check_rank(type);
  sizes_->declare_input(type.shape);
  auto value = std::make_unique<Value>(type, nullptr);
  inputs_.push_back({std::move(name), std::move(type), std::move(value)});
  return inputs_.back().value.get();
}

Value* Graph::add_size_input(std::string name, const sym::Int& symbol) {
  sizes_->declare_integer(symbol);
  Value* value = add_input(std::move(name), {DType::i64, {}});
  inputs_.back().symbol = symbol;
  return value;
}

std::vector<Type> Graph::infer(const Node& node) const {
  std::vector<Type> types = node.op().infer({node.op().name(), node.inputs(), facts()});
  for (Type& type : types) {
    check_rank(type);
    type.shape = simplify(facts(), std::move(type.shape));
  }
  return types;
}

Node* Graph::add(std::unique_ptr<Op> op, std::vector<Value*> inputs, std::string origin) {
  auto node = std::make_unique<Node>();
  node->op_ = std::move(op);
  node->inputs_ = std::move(inputs);
  node->origin_ = std::move(origin);
  for (Type& type : infer(*node)) {
    node->outputs_.push_back(std::make_unique<Value>(std::move(type), node.get()));
  }
  return nodes_.emplace_back(std::move(node)).get();
}

Graph::Nodes Graph::take_nodes() { return std::exchange(nodes_, {}); }

Node* Graph::put(std::unique_ptr<Node> node, const std::function<Value*(Value*)>& map) {
  for (Value*& input : node->inputs_) input = map(input);
  return nodes_.emplace_back(std::move(node)).get();
}

void Graph::simplify_sizes() {
  for (Input& input : inputs_) input.value->type_.shape = simplify(facts(), input.declared.shape);
  for (const auto& node : nodes_) {
    for (const Attribute& attribute : node->op().attributes()) {
      // These define symbols, and do not use them.
      if (attribute.name == "symbol" || attribute.name == "defines") continue;
      std::visit(
          [&]<class T>(T* field) {
            if constexpr (std::is_base_of_v<sym::Expr, T>) *field = facts().simplify(*field);
            if constexpr (std::is_same_v<T, Shape>) *field = simplify(facts(), *field);
            if constexpr (std::is_same_v<T, std::shared_ptr<Graph>>) (*field)->simplify_sizes();
          },
          attribute.field);
    }
    for (const auto& output : node->outputs_) {
      output->type_.shape = simplify(facts(), output->shape());
    }
  }
}

std::unordered_map<const Value*, int> count_uses(const Graph& graph) {
  std::unordered_map<const Value*, int> uses;
  for (const auto& node : graph.nodes()) {
    for (const Value* input : node->inputs()) ++uses[input];
  }
  for (const Value* output : graph.outputs()) ++uses[output];
  return uses;
}

}  // namespace anyshape
