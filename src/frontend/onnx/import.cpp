#include "frontend/onnx/import.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "frontend/import.h"
#include "frontend/onnx/graph.h"
#include "frontend/onnx/inliner.h"
#include "frontend/onnx/lookalikes.h"
#include "frontend/onnx/support.h"
#include "symbolic/text.h"

namespace anyshape::onnx {
namespace {

ModelProto read_model(std::string_view bytes, const std::string& what) {
  std::optional<ModelProto> model = parse_model(bytes);
  if (!model) fail("{} {}", what, explain_other_file(bytes));
  inline_functions(*model);
  return std::move(*model);
}

std::vector<Value*> output_tensors(const GraphProto& graph, const Items& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::holds_alternative<Value*>(outputs[i])) continue;
    fail("The output {} is {}, but the inputs and outputs of a model must be dense tensors.",
         quote(graph.outputs[i].name), describe(outputs[i]));
  }
  return as_tensors(outputs, "Each output");
}

Type input_type(const ValueInfoProto& info, const std::optional<Tensor>& default_value,
                const CompileOptions& options) {
  const std::string name(info.name);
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
      proto_(read_model(file_.bytes, quote(path.string()))),
      tensors_(path) {}

Source::Source(std::string_view bytes)
    : proto_(read_model(bytes, "The data")), tensors_(std::nullopt) {}

Model Source::import(const CompileOptions& options) {
  check_supported(proto_);
  const GraphProto& graph = proto_.graph;
  std::unordered_map<std::string_view, const TensorProto*> initializers;
  for (const TensorProto& tensor : graph.initializers) initializers[tensor.name] = &tensor;

  const GraphConverter converter(tensors_);
  Model model;
  for (const ValueInfoProto& info : graph.inputs) {
    std::optional<Tensor> default_value;
    if (initializers.contains(info.name)) {
      // Before IR version 4, every initializer had to be listed, and none could be replaced.
      if (proto_.ir_version < 4) continue;
      default_value = tensors_.read(*initializers[info.name]);
    }
    for (const SparseTensorProto& tensor : graph.sparse_initializers) {
      if (tensor.values.name == info.name) default_value = converter.read_sparse(tensor);
    }
    try {
      model.inputs.push_back(
          {std::string(info.name), input_type(info, default_value, options), default_value});
    } catch (const Error& error) {
      fail("Cannot compile the input {}. {}", quote(info.name), error.what());
    }
  }
  for (const ValueInfoProto& info : graph.outputs) model.output_names.emplace_back(info.name);

  model.graphs = import_graphs(
      model.inputs, Labels::advisory, options, [&](Builder& b, const std::vector<Value*>& inputs) {
        Scope scope;
        for (size_t i = 0; i < inputs.size(); ++i) scope.define(model.inputs[i].name, inputs[i]);
        return output_tensors(graph, converter.convert(b, graph, std::move(scope)));
      });
  return model;
}

}  // namespace anyshape::onnx
