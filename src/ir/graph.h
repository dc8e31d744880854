#pragma once

#include <functional>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

#include "ir/op.h"
#include "ir/sizes.h"

namespace anyshape {

/// A tensor in a graph: an input, or a result of a node.
class Value {
 public:
  Value(Type type, Node* node) : type_(std::move(type)), node_(node) {}

  const Type& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return std::ssize(type_.shape); }
  /// A negative axis counts from the end.
  const sym::Int& dim(int64_t axis) const { return type_.shape[axis < 0 ? axis + rank() : axis]; }

  /// Null for an input.
  Node* node() const { return node_; }
  /// The primitive that makes this value, if it is a T.
  template <class T>
  const T* made_by() const;
  /// An input of the node that makes this value.
  Value* operand(size_t index) const;

 private:
  friend class Graph;
  Type type_;
  Node* node_;
};

class Node {
 public:
  Op& op() const { return *op_; }
  template <class T>
  const T* as() const {
    const Op& op = *op_;
    return typeid(op) == typeid(T) ? static_cast<const T*>(&op) : nullptr;
  }

  const std::vector<Value*>& inputs() const { return inputs_; }
  Value* input(size_t index) const { return inputs_[index]; }
  const std::vector<std::unique_ptr<Value>>& outputs() const { return outputs_; }
  Value* output() const { return outputs_[0].get(); }
  /// The model's operator that this node stands for, as error messages name it.
  const std::string& origin() const { return origin_; }

 private:
  friend class Graph;
  std::unique_ptr<Op> op_;
  std::vector<Value*> inputs_;
  std::vector<std::unique_ptr<Value>> outputs_;
  std::string origin_;
};

template <class T>
const T* Value::made_by() const {
  return node_ != nullptr ? node_->as<T>() : nullptr;
}
inline Value* Value::operand(size_t index) const { return node_->input(index); }

/// Nodes in the order they run. A subgraph shares the Sizes of the graph that holds it.
class Graph {
 public:
  struct Input {
    std::string name;
    Type declared;  // Binds the symbols. The value's own type may be simplified.
    std::unique_ptr<Value> value;
    std::optional<sym::Int> symbol = {};  // Takes the value of an int64 scalar, on entry.
  };
  using Nodes = std::vector<std::unique_ptr<Node>>;

  explicit Graph(std::shared_ptr<Sizes> sizes = std::make_shared<Sizes>())
      : sizes_(std::move(sizes)) {}
  Graph subgraph() const { return Graph(sizes_); }

  Sizes& sizes() const { return *sizes_; }
  const sym::Facts& facts() const { return sizes_->facts(); }
  const std::vector<Input>& inputs() const { return inputs_; }
  const Nodes& nodes() const { return nodes_; }
  const std::vector<Value*>& outputs() const { return outputs_; }

  Value* add_input(std::string name, Type type);
  Value* add_size_input(std::string name, const sym::Int& symbol);
  /// Appends a node and infers its types. Throws Error if the operands do not suit it.
  Node* add(std::unique_ptr<Op> op, std::vector<Value*> inputs, std::string origin = {});
  void set_outputs(std::vector<Value*> outputs) { outputs_ = std::move(outputs); }

  /// For passes: empties the node list, so that its nodes can be put back one at a time.
  Nodes take_nodes();
  /// Appends a node taken from this graph or its parent, reading `map` of its former inputs.
  Node* put(std::unique_ptr<Node> node, const std::function<Value*(Value*)>& map);
  /// Restates every size with all that is known now.
  void simplify_sizes();

 private:
  std::vector<Type> infer(const Node& node) const;

  std::shared_ptr<Sizes> sizes_;
  std::vector<Input> inputs_;
  Nodes nodes_;
  std::vector<Value*> outputs_;
};

/// How many nodes and graph outputs read each value.
std::unordered_map<const Value*, int> count_uses(const Graph& graph);

/// Throws Error unless every value and symbol is defined before its use and every type is right.
void verify(const Graph& graph);

}  // namespace anyshape
