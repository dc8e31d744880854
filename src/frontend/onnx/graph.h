// Converts the nodes of a graph, whether it is the model's own or the body of a node.
#pragma once

#include <set>

#include "frontend/onnx/items.h"
#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensors.h"
#include "ir/builder.h"

namespace anyshape::onnx {

/// The values that a graph's names stand for.
class Scope {
 public:
  void define(std::string_view name, Item item);
  bool has(std::string_view name) const { return values_.contains(name); }
  const Item& get(std::string_view name) const;

 private:
  std::unordered_map<std::string_view, Item> values_;
};

class GraphConverter {
 public:
  explicit GraphConverter(TensorReader& tensors) : tensors_(tensors) {}

  TensorReader& tensors() const { return tensors_; }
  const Tensor& read_sparse(const SparseTensorProto& proto) const;

  /// `scope` holds the graph's inputs, and what it reads from outside. Returns its outputs.
  Items convert(Builder& b, const GraphProto& graph, Scope scope) const;

 private:
  void convert_node(Builder& b, const NodeProto& proto, Scope& scope) const;

  TensorReader& tensors_;
  mutable std::unordered_map<const SparseTensorProto*, Tensor> expanded_;  // Shared by all graphs.
};

/// The names that a graph reads and does not define.
std::set<std::string_view> free_names(const GraphProto& graph);
/// Those of all a node's graphs.
std::set<std::string_view> captured_names(const NodeProto& node);

/// In quotes. A node with no name goes by its first output.
std::string node_name(const NodeProto& node);

}  // namespace anyshape::onnx
