#include "frontend/onnx/import.h"

#include <algorithm>

#include "base/text.h"
#include "frontend/import.h"
#include "frontend/onnx/graph.h"
#include "frontend/onnx/registry.h"
#include "symbolic/text.h"

namespace anyshape::onnx {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 27;

ModelProto parse_or_fail(std::string_view bytes, const std::string& what) {
  if (std::optional<ModelProto> model = parse_model(bytes)) return std::move(*model);
  if (bytes.starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the model itself. Fetch the model with \"git lfs pull\".",
         what);
  }
  fail("{} is not an ONNX model, or is cut short.", what);
}

using NodesByOperator = std::map<std::string, std::vector<const NodeProto*>>;

void find_unsupported(const GraphProto& graph, NodesByOperator& found) {
  for (const NodeProto& node : graph.nodes) {
    if (find_converter(node) == nullptr) found[full_name(node)].push_back(&node);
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

  const GraphConverter converter(opset, tensors_);
  model.graphs = import_graphs(model.inputs, Labels::advisory, options,
                               [&](Builder& b, const std::vector<Value*>& inputs) {
                                 Scope scope;
                                 for (size_t i = 0; i < inputs.size(); ++i)
                                   scope.define(model.inputs[i].name, inputs[i]);
                                 return converter.convert(b, graph, std::move(scope));
                               });
  return model;
}

}  // namespace anyshape::onnx
