#include "frontend/onnx/inliner.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace anyshape::onnx {
namespace {

// A few nested calls in a small file can stand for more nodes than memory holds.
constexpr size_t kMaxCallDepth = 64;
constexpr int64_t kMaxInlinedNodes = 1'000'000;

using Nodes = std::vector<NodeProto>;

int64_t standard_opset(const Opsets& opsets, int64_t fallback) {
  return opsets.contains("") ? opsets.at("") : fallback;
}

void set_opset(Nodes& nodes, int64_t opset) {
  for (NodeProto& node : nodes) {
    node.opset = opset;
    for (AttributeProto& attribute : node.attributes) {
      for (GraphProto& graph : attribute.graphs) set_opset(graph.nodes, opset);
    }
  }
}

const AttributeProto* find_attribute(const std::vector<AttributeProto>& attributes,
                                     std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &AttributeProto::name);
  return found != attributes.end() ? &*found : nullptr;
}

/// One call of a function. Its nodes get names that nothing outside the call has.
class Instance {
 public:
  Instance(ModelProto& model, const FunctionProto& function, const NodeProto& call)
      : model_(model),
        function_(function),
        call_(call),
        label_(call.name.empty() ? call.op_type : call.name),
        prefix_(fmt::format("{}#{}/", call.op_type, model.made_names.size())),
        opset_(standard_opset(function.opsets, call.opset)) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      fail("The function {} has {} inputs and {} outputs, but is called with {} and {}.",
           quote(function.name), function.inputs.size(), function.outputs.size(),
           call.inputs.size(), call.outputs.size());
    }
    for (size_t i = 0; i < function.inputs.size(); ++i)
      names_[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
  }

  Nodes nodes() {
    Nodes nodes = function_.nodes;
    for (NodeProto& node : nodes) adapt(node);
    // A function may return an input, or one value twice, so outputs cannot just be renamed.
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      if (call_.outputs[i].empty()) continue;
      NodeProto& copy = nodes.emplace_back();
      copy.op_type = "Identity";
      copy.opset = opset_;
      copy.inputs = {function_.outputs[i]};
      copy.outputs = {call_.outputs[i]};
      rename(copy.inputs[0]);
    }
    return nodes;
  }

 private:
  std::string_view keep(std::string name) {
    return model_.made_names.emplace_back(std::move(name));
  }

  void rename(std::string_view& name) {
    if (name.empty()) return;
    const auto [entry, is_new] = names_.try_emplace(name);
    if (is_new) entry->second = keep(prefix_ + std::string(name));
    name = entry->second;
  }

  void adapt(GraphProto& graph) {
    // A name that the graph defines hides an input of the function.
    const auto outside = names_;
    const auto define = [&](std::string_view& name) {
      names_.erase(name);
      rename(name);
    };
    for (ValueInfoProto& input : graph.inputs) define(input.name);
    for (TensorProto& tensor : graph.initializers) define(tensor.name);
    for (SparseTensorProto& tensor : graph.sparse_initializers) define(tensor.values.name);
    for (NodeProto& node : graph.nodes) adapt(node);
    for (ValueInfoProto& output : graph.outputs) rename(output.name);
    names_ = outside;
  }

  void adapt(NodeProto& node) {
    node.opset = opset_;
    if (!node.name.empty()) node.name = keep(fmt::format("{}/{}", label_, node.name));
    for (std::string_view& name : node.inputs) rename(name);
    for (std::string_view& name : node.outputs) rename(name);
    std::vector<AttributeProto> attributes;
    for (AttributeProto& attribute : node.attributes) {
      if (attribute.reference.empty()) {
        for (GraphProto& graph : attribute.graphs) adapt(graph);
        attributes.push_back(std::move(attribute));
      } else if (std::optional<AttributeProto> value = resolve(attribute.reference)) {
        value->name = attribute.name;
        attributes.push_back(std::move(*value));
      }
    }
    node.attributes = std::move(attributes);
  }

  /// Nothing if neither the call nor the function gives it. Then the operator's default holds.
  std::optional<AttributeProto> resolve(std::string_view name) {
    if (const AttributeProto* given = find_attribute(call_.attributes, name)) return *given;
    const AttributeProto* fallback = find_attribute(function_.defaults, name);
    if (fallback == nullptr) return std::nullopt;
    AttributeProto value = *fallback;
    for (GraphProto& graph : value.graphs) set_opset(graph.nodes, opset_);
    return value;
  }

  ModelProto& model_;
  const FunctionProto& function_;
  const NodeProto& call_;
  std::string_view label_;
  std::string prefix_;
  int64_t opset_;
  std::unordered_map<std::string_view, std::string_view> names_;
};

int64_t count_nodes(const Nodes& nodes) {
  int64_t count = std::ssize(nodes);
  for (const NodeProto& node : nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      for (const GraphProto& graph : attribute.graphs) count += count_nodes(graph.nodes);
    }
  }
  return count;
}

class Inliner {
 public:
  explicit Inliner(ModelProto& model) : model_(model) {
    for (const FunctionProto& function : model.functions) {
      if (!functions_.emplace(Key(function.domain, function.name, function.overload), &function)
               .second)
        fail("The model defines the function {} twice.", quote(function.name));
    }
  }

  void expand(Nodes nodes, Nodes& result, int depth) {
    if (depth > kMaxGraphNesting)
      fail("The model nests graphs more than {} deep.", kMaxGraphNesting);
    for (NodeProto& node : nodes) {
      for (AttributeProto& attribute : node.attributes) {
        for (GraphProto& graph : attribute.graphs)
          expand(std::exchange(graph.nodes, {}), graph.nodes, depth + 1);
      }
      const auto found = functions_.find(Key(node.domain, node.op_type, node.overload));
      if (found == functions_.end()) {
        result.push_back(std::move(node));
        continue;
      }
      enter(*found->second);
      expand(instantiate(*found->second, node), result, depth);
      calls_.pop_back();
    }
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  void enter(const FunctionProto& function) {
    if (std::ranges::count(calls_, &function) > 0)
      fail("The function {} calls itself, which ONNX does not allow.", quote(function.name));
    if (calls_.size() == kMaxCallDepth)
      fail("The model nests functions more than {} deep.", kMaxCallDepth);
    calls_.push_back(&function);
  }

  Nodes instantiate(const FunctionProto& function, const NodeProto& call) {
    Nodes nodes = Instance(model_, function, call).nodes();
    inlined_ += count_nodes(nodes);
    if (inlined_ > kMaxInlinedNodes)
      fail("The model's functions stand for more than {} nodes.", kMaxInlinedNodes);
    return nodes;
  }

  ModelProto& model_;
  std::map<Key, const FunctionProto*> functions_;
  std::vector<const FunctionProto*> calls_;
  int64_t inlined_ = 0;
};

}  // namespace

void inline_functions(ModelProto& model) {
  Nodes& nodes = model.graph.nodes;
  set_opset(nodes, standard_opset(model.opsets, 0));
  Inliner(model).expand(std::exchange(nodes, {}), nodes, 0);
}

}  // namespace anyshape::onnx
