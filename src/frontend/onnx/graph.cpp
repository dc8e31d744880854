#include "frontend/onnx/graph.h"

#include <queue>

#include "base/text.h"
#include "frontend/onnx/registry.h"
#include "frontend/onnx/sparse.h"

namespace anyshape::onnx {
namespace {

/// The file's order, except where a node comes before one that it reads.
std::vector<const NodeProto*> sort_nodes(const std::vector<NodeProto>& nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view output : nodes[i].outputs) producers[output] = i;
  }
  producers.erase("");
  std::vector<int> waits_for(nodes.size());
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::set<std::string_view> read = captured_names(nodes[i]);
    read.insert(nodes[i].inputs.begin(), nodes[i].inputs.end());
    for (const std::string_view input : read) {
      if (!producers.contains(input)) continue;
      readers[producers[input]].push_back(i);
      ++waits_for[i];
    }
    if (waits_for[i] == 0) ready.push(i);
  }
  std::vector<const NodeProto*> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(&nodes[next]);
    for (const size_t reader : readers[next]) {
      if (--waits_for[reader] == 0) ready.push(reader);
    }
  }
  if (sorted.size() != nodes.size()) fail("The model's nodes form a cycle.");
  return sorted;
}

Items run_converter(Builder& b, const NodeProto& proto, const OnnxNode& node) {
  if (!std::holds_alternative<Value*>(node.item(0)) && full_name(proto) == "Identity")
    return {node.item(0)};
  // Old opsets have a hint about memory, and ask for broadcasting and inference by name.
  if (proto.opset < 7) node.ignore({"consumed_inputs", "broadcast", "is_test"});
  Outputs outputs = find_converter(proto)->convert(b, node);
  node.check_all_attributes_read();
  outputs.items.insert(outputs.items.end(), outputs.values.begin(), outputs.values.end());
  return outputs.items;
}

bool is_missing(const Item& item) {
  const auto* x = std::get_if<Value*>(&item);
  return x != nullptr && *x == nullptr;
}

}  // namespace

void Scope::define(std::string_view name, Item item) {
  if (!values_.emplace(name, std::move(item)).second)
    fail("The model defines {} twice.", quote(name));
}

const Item& Scope::get(std::string_view name) const {
  if (!has(name)) fail("The model reads {}, but nothing defines it.", quote(name));
  return values_.at(name);
}

std::string node_name(const NodeProto& node) {
  return quote(node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
}

std::set<std::string_view> captured_names(const NodeProto& node) {
  std::set<std::string_view> names;
  for (const AttributeProto& attribute : node.attributes) {
    for (const GraphProto& graph : attribute.graphs) names.merge(free_names(graph));
  }
  return names;
}

std::set<std::string_view> free_names(const GraphProto& graph) {
  std::set<std::string_view> names;
  for (const NodeProto& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.merge(captured_names(node));
  }
  for (const ValueInfoProto& output : graph.outputs) names.insert(output.name);
  for (const ValueInfoProto& input : graph.inputs) names.erase(input.name);
  for (const TensorProto& tensor : graph.initializers) names.erase(tensor.name);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) names.erase(tensor.values.name);
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view output : node.outputs) names.erase(output);
  }
  names.erase("");
  return names;
}

const Tensor& GraphConverter::read_sparse(const SparseTensorProto& proto) const {
  if (!expanded_.contains(&proto)) expanded_.emplace(&proto, to_dense(proto, tensors_));
  return expanded_.at(&proto);
}

void GraphConverter::convert_node(Builder& b, const NodeProto& proto, Scope& scope) const {
  const std::string origin = fmt::format("{} {}", proto.op_type, node_name(proto));
  Items inputs;
  for (const std::string_view name : proto.inputs)
    inputs.push_back(name.empty() ? Item() : scope.get(name));
  try {
    b.set_origin(origin);
    const OnnxNode node(proto, inputs, scope, b, *this);
    const Items results = run_converter(b, proto, node);
    for (size_t i = 0; i < proto.outputs.size(); ++i) {
      if (!node.has_output(i)) continue;
      if (i >= results.size() || is_missing(results[i]))
        fail("Its output number {} is not supported.", i + 1);
      scope.define(proto.outputs[i], results[i]);
    }
  } catch (const Error& error) {
    const std::string message =
        fmt::format("Cannot compile {}. {}\n  Its inputs are ({}).", origin, error.what(),
                    join(inputs, [](const Item& item) { return describe(item); }));
    if (dynamic_cast<const NoElement*>(&error) != nullptr) throw NoElement(message);
    throw Error(message);
  }
}

Items GraphConverter::convert(Builder& b, const GraphProto& graph, Scope scope) const {
  // Of two initializers with one name, the later counts.
  for (auto tensor = graph.initializers.rbegin(); tensor != graph.initializers.rend(); ++tensor) {
    if (!scope.has(tensor->name)) scope.define(tensor->name, b.constant(tensors_.read(*tensor)));
  }
  for (const SparseTensorProto& tensor : graph.sparse_initializers) {
    if (!scope.has(tensor.values.name))
      scope.define(tensor.values.name, b.constant(read_sparse(tensor)));
  }
  for (const NodeProto* node : sort_nodes(graph.nodes)) convert_node(b, *node, scope);
  Items outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(scope.get(output.name));
  return outputs;
}

}  // namespace anyshape::onnx
