#include "frontend/onnx/support.h"

#include <algorithm>

#include "base/text.h"
#include "frontend/onnx/registry.h"

namespace anyshape::onnx {
namespace {

constexpr int64_t kNewestOpset = 27;
constexpr int32_t kStringType = 8;

using Nodes = std::vector<const NodeProto*>;

void collect_nodes(const GraphProto& graph, Nodes& nodes) {
  for (const NodeProto& node : graph.nodes) {
    nodes.push_back(&node);
    for (const AttributeProto& attribute : node.attributes) {
      for (const GraphProto& inner : attribute.graphs) collect_nodes(inner, nodes);
    }
  }
}

bool makes_strings(const NodeProto& node) {
  if (node.op_type.starts_with("String") || node.op_type == "RegexFullMatch") return true;
  return std::ranges::any_of(node.attributes, [&](const AttributeProto& attribute) {
    return attribute.name.starts_with("value_string") ||
           (attribute.tensor && attribute.tensor->data_type == kStringType) ||
           (node.op_type == "Cast" && attribute.name == "to" && attribute.integer == kStringType);
  });
}

/// The field that the node belongs to, if anyshape leaves that field out by design. Else "".
std::string_view field_out_of_scope(const NodeProto& node) {
  if (node.domain == "ai.onnx.ml") return "classical machine learning";
  if (node.domain == "ai.onnx.preview.training" || node.domain == "ai.onnx.training")
    return "training";
  if (!node.domain.empty()) return "";
  if (node.op_type == "ImageDecoder") return "image decoding";
  return makes_strings(node) ? "work on strings" : "";
}

void check_operators(const Nodes& nodes) {
  std::map<std::string, Nodes> unsupported;
  for (const NodeProto* node : nodes) {
    if (find_converter(*node) == nullptr || !field_out_of_scope(*node).empty())
      unsupported[full_name(*node)].push_back(node);
  }
  if (unsupported.empty()) return;
  const auto describe = [](const auto& entry) {
    const size_t others = entry.second.size() - 1;
    const std::string_view field = field_out_of_scope(*entry.second[0]);
    return fmt::format("  {} at {}{}{}", quote(entry.first), node_name(*entry.second[0]),
                       others > 0 ? fmt::format(" and {} more", others) : "",
                       field.empty() ? "" : fmt::format(": {} is out of scope", field));
  };
  fail(
      "The model uses operators that anyshape does not support:\n{}\nThe supported ones are "
      "listed in docs/onnx.md.",
      join(unsupported, describe, "\n"));
}

/// The first opset in which the operator has the inputs, defaults and meaning that it has in 7.
int64_t oldest_opset(const NodeProto& node) {
  static const std::map<std::string_view, int64_t> kChangedIn{{"BatchNormalization", 7},
                                                              {"Cast", 6},
                                                              {"Concat", 4},
                                                              {"Dropout", 7},
                                                              {"GRU", 7},
                                                              {"LSTM", 7},
                                                              {"PRelu", 7},
                                                              {"Pad", 2},
                                                              {"RNN", 7},
                                                              {"Reshape", 5},
                                                              {"Selu", 6},
                                                              {"Split", 2},
                                                              {"Tile", 6},
                                                              {"Upsample", 7}};
  // Until 7, BatchNormalization and Dropout train unless this is set.
  const bool is_test = std::ranges::any_of(node.attributes, [](const AttributeProto& attribute) {
    return attribute.name == "is_test" && attribute.integer.value_or(0) != 0;
  });
  return is_test || !kChangedIn.contains(node.op_type) ? 1 : kChangedIn.at(node.op_type);
}

void check_opset(const NodeProto& node) {
  if (!node.domain.empty()) return;
  if (node.opset == 0) fail("The model names no opset. Is the file complete?");
  if (node.opset < 0 || node.opset > kNewestOpset) {
    fail(
        "The model uses opset {}, and anyshape reads 1 to {}. onnx.version_converter can convert "
        "it.",
        node.opset, kNewestOpset);
  }
  if (node.opset < oldest_opset(node)) {
    fail(
        "The model uses opset {}, and anyshape reads {} from opset {} on. onnx.version_converter "
        "can convert it.",
        node.opset, node.op_type, oldest_opset(node));
  }
}

void check_no_strings(std::string_view what, std::string_view name, int32_t data_type) {
  if (data_type == kStringType)
    fail("The {} {} holds strings, and work on strings is out of scope.", what, quote(name));
}

void check_input(const ValueInfoProto& input) {
  using enum TypeProto::Kind;
  check_no_strings("input", input.name, input.data_type);
  if (input.kind == tensor && input.data_type != 0) return;
  const std::map<TypeProto::Kind, std::string_view> kinds{{tensor, "of no known type"},
                                                          {sequence, "a sequence"},
                                                          {optional, "an optional"},
                                                          {map, "a map"},
                                                          {sparse_tensor, "a sparse tensor"}};
  fail("The input {} is {}, but the inputs and outputs of a model must be dense tensors.",
       quote(input.name), kinds.at(input.kind));
}

}  // namespace

void check_supported(const ModelProto& model) {
  Nodes nodes;
  collect_nodes(model.graph, nodes);
  check_operators(nodes);
  if (model.opsets.empty()) fail("The model names no opset. Is the file complete?");
  for (const NodeProto* node : nodes) check_opset(*node);
  for (const ValueInfoProto& input : model.graph.inputs) check_input(input);
  for (const TensorProto& tensor : model.graph.initializers)
    check_no_strings("initializer", tensor.name, tensor.data_type);
}

}  // namespace anyshape::onnx
