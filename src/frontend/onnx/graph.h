// Converts the nodes of a graph, whether it is the model's own or the body of a node.
#pragma once

#include <set>

#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensors.h"
#include "ir/builder.h"

namespace anyshape::onnx {

/// The values that a graph's names stand for.
class Scope {
 public:
  void define(std::string_view name, Value* value);
  bool has(std::string_view name) const { return values_.contains(name); }
  Value* get(std::string_view name) const;

 private:
  std::unordered_map<std::string_view, Value*> values_;
};

class GraphConverter {
 public:
  GraphConverter(int64_t opset, TensorReader& tensors) : opset_(opset), tensors_(tensors) {}

  int64_t opset() const { return opset_; }
  TensorReader& tensors() const { return tensors_; }

  /// `scope` holds the graph's inputs, and what it reads from outside. Returns its outputs.
  std::vector<Value*> convert(Builder& b, const GraphProto& graph, Scope scope) const;

 private:
  void convert_node(Builder& b, const NodeProto& proto, Scope& scope) const;

  int64_t opset_;
  TensorReader& tensors_;
};

/// The names that a graph reads and does not define.
std::set<std::string_view> free_names(const GraphProto& graph);
/// Those of all a node's graphs.
std::set<std::string_view> captured_names(const NodeProto& node);

/// In quotes. A node with no name goes by its first output.
std::string node_name(const NodeProto& node);

}  // namespace anyshape::onnx
