#include "frontend/onnx/import.h"

#include <algorithm>
#include <queue>

#include "base/text.h"
#include "frontend/import.h"
#include "frontend/onnx/node.h"
#include "symbolic/text.h"

namespace anyshape::onnx {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 27;

const std::map<std::string_view, Converter>& converters() {
  static const auto table = [] {
    std::map<std::string_view, Converter> all;
    for (const auto family :
         {attention_converters, elementwise_converters, generator_converters, indexing_converters,
          layout_converters, matmul_converters, normalization_converters, reduction_converters}) {
      for (const Converter& converter : family()) all.emplace(converter.op_type, converter);
    }
    return all;
  }();
  return table;
}

ModelProto parse_or_fail(std::string_view bytes, const std::string& what) {
  if (std::optional<ModelProto> model = parse_model(bytes)) return std::move(*model);
  if (bytes.starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the model itself. Fetch the model with \"git lfs pull\".",
         what);
  }
  fail("{} is not an ONNX model, or is cut short.", what);
}

/// A node with no name goes by its first output.
std::string node_name(const NodeProto& node) {
  return quote(node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
}

using NodesByOperator = std::map<std::string, std::vector<const NodeProto*>>;

void find_unsupported(const GraphProto& graph, NodesByOperator& found) {
  for (const NodeProto& node : graph.nodes) {
    if (!node.domain.empty() || !converters().contains(node.op_type)) {
      found[fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type)]
          .push_back(&node);
    }
    for (const AttributeProto& attribute : node.attributes) {
      for (const GraphProto& inner : attribute.graphs) find_unsupported(inner, found);
    }
  }
}

/// Returns the version of the standard opset.
int64_t check_supported(const ModelProto& model) {
  NodesByOperator unsupported;
  find_unsupported(model.graph, unsupported);
  if (!unsupported.empty()) {
    const auto describe = [](const auto& entry) {
      const size_t others = entry.second.size() - 1;
      return fmt::format("  {} at {}{}", quote(entry.first), node_name(*entry.second[0]),
                         others > 0 ? fmt::format(" and {} more", others) : "");
    };
    fail(
        "The model uses operators that anyshape does not support:\n{}\nThe supported ones are "
        "listed in docs/onnx.md.",
        join(unsupported, describe, "\n"));
  }
  if (model.graph.has_sparse_initializers)
    fail("The model has sparse initializers, which are not supported.");
  if (!model.opsets.contains("")) fail("The model names no opset. Is the file complete?");
  const int64_t opset = model.opsets.at("");
  if (opset < kOldestOpset || opset > kNewestOpset) {
    fail(
        "The model uses opset {}, and anyshape reads {} to {}. onnx.version_converter can convert "
        "it.",
        opset, kOldestOpset, kNewestOpset);
  }
  return opset;
}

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
    for (const std::string_view input : nodes[i].inputs) {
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

Type input_type(const ValueInfoProto& info, const std::optional<Tensor>& default_value,
                const CompileOptions& options) {
  const std::string name(info.name);
  if (info.data_type == 0) fail("It is not a tensor.");
  std::vector<ValueInfoProto::Dim> dims;
  if (info.shape) {
    dims = *info.shape;
  } else if (default_value || options.inputs.contains(name)) {
    dims.resize(default_value ? default_value->shape().size() : options.inputs.at(name).size());
  } else {
    fail("The model does not say how many axes it has. Give its shape with the \"inputs\" option.");
  }
  Type type{to_dtype(info.data_type), {}};
  if (default_value &&
      (default_value->dtype() != type.dtype || default_value->shape().size() != dims.size())) {
    fail("Its default value has another type or rank.");
  }
  for (const ValueInfoProto::Dim& dim : dims) {
    if (const auto* size = std::get_if<int64_t>(&dim)) {
      type.shape.emplace_back(*size);
    } else if (const auto* label = std::get_if<std::string_view>(&dim)) {
      type.shape.push_back(sym::symbol(std::string(*label)));
    } else {
      type.shape.push_back(axis_label(name, std::ssize(type.shape)));
    }
  }
  return type;
}

/// The values that the model's names stand for, while one graph is built.
class Scope {
 public:
  void define(std::string_view name, Value* value) {
    if (!values_.emplace(name, value).second) fail("The model defines {} twice.", quote(name));
  }
  bool has(std::string_view name) const { return values_.contains(name); }
  Value* get(std::string_view name) const {
    if (!has(name)) fail("The model reads {}, but nothing defines it.", quote(name));
    return values_.at(name);
  }

 private:
  std::unordered_map<std::string_view, Value*> values_;
};

void convert_node(Builder& b, const NodeProto& proto, int64_t opset, TensorReader& tensors,
                  Scope& scope) {
  const std::string origin = fmt::format("{} {}", proto.op_type, node_name(proto));
  std::vector<Value*> inputs;
  for (const std::string_view name : proto.inputs)
    inputs.push_back(name.empty() ? nullptr : scope.get(name));
  try {
    b.set_origin(origin);
    const OnnxNode node(proto, inputs, opset, b, tensors);
    const std::vector<Value*> results = converters().at(proto.op_type).convert(b, node).values;
    node.check_all_attributes_read();
    for (size_t i = 0; i < proto.outputs.size(); ++i) {
      if (!node.has_output(i)) continue;
      if (i >= results.size()) fail("Its output number {} is not supported.", i + 1);
      scope.define(proto.outputs[i], results[i]);
    }
  } catch (const Error& error) {
    fail("Cannot compile {}. {}\n  Its inputs are ({}).", origin, error.what(),
         join(inputs, [](const Value* x) { return x != nullptr ? to_string(x->type()) : "none"; }));
  }
}

}  // namespace

Source::Source(const std::filesystem::path& path)
    : file_(map_file(path)),
      proto_(parse_or_fail(file_.bytes, quote(path.string()))),
      tensors_(path) {}

Source::Source(std::string_view bytes)
    : proto_(parse_or_fail(bytes, "The data")), tensors_(std::nullopt) {}

Model Source::import(const CompileOptions& options) {
  const int64_t opset = check_supported(proto_);
  const GraphProto& graph = proto_.graph;
  std::unordered_map<std::string_view, const TensorProto*> initializers;
  for (const TensorProto& tensor : graph.initializers) initializers[tensor.name] = &tensor;

  Model model;
  for (const ValueInfoProto& info : graph.inputs) {
    std::optional<Tensor> default_value;
    if (initializers.contains(info.name)) {
      // Before IR version 4, every initializer had to be listed, and none could be replaced.
      if (proto_.ir_version < 4) continue;
      default_value = tensors_.read(*initializers[info.name]);
    }
    try {
      model.inputs.push_back(
          {std::string(info.name), input_type(info, default_value, options), default_value});
    } catch (const Error& error) {
      fail("Cannot compile the input {}. {}", quote(info.name), error.what());
    }
  }
  for (const ValueInfoProto& info : graph.outputs) model.output_names.emplace_back(info.name);

  const std::vector<const NodeProto*> nodes = sort_nodes(graph.nodes);
  model.graphs = import_graphs(
      model.inputs, Labels::advisory, options, [&](Builder& b, const std::vector<Value*>& inputs) {
        Scope scope;
        for (size_t i = 0; i < inputs.size(); ++i) scope.define(model.inputs[i].name, inputs[i]);
        for (const TensorProto& tensor : graph.initializers) {
          if (!scope.has(tensor.name))
            scope.define(tensor.name, b.constant(tensors_.read(*initializers[tensor.name])));
        }
        for (const NodeProto* node : nodes) convert_node(b, *node, opset, tensors_, scope);
        std::vector<Value*> outputs;
        for (const std::string& name : model.output_names) outputs.push_back(scope.get(name));
        return outputs;
      });
  return model;
}

std::vector<std::string_view> supported_operators() {
  std::vector<std::string_view> names;
  for (const auto& entry : converters()) names.push_back(entry.first);
  return names;
}

}  // namespace anyshape::onnx
