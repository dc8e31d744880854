#include "frontend/onnx/registry.h"

namespace anyshape::onnx {
namespace {

const std::map<std::string_view, Converter>& converters() {
  static const auto table = [] {
    std::map<std::string_view, Converter> all;
    for (const auto family : {activation_converters,       attention_converters,
                              control_converters,          elementwise_converters,
                              fused_attention_converters,  generator_converters,
                              indexing_converters,         layout_converters,
                              linear_attention_converters, loss_converters,
                              matmul_converters,           microsoft_converters,
                              normalization_converters,    ordering_converters,
                              quantization_converters,     quantized_microsoft_converters,
                              recurrent_converters,        reduction_converters,
                              resize_converters,           scatter_converters,
                              sequence_converters,         signal_converters,
                              vision_converters,           window_converters}) {
      for (const Converter& converter : family()) all.emplace(converter.op_type, converter);
    }
    return all;
  }();
  return table;
}

}  // namespace

std::string full_name(const NodeProto& node) {
  return fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

const Converter* find_converter(const NodeProto& node) {
  const auto found = converters().find(full_name(node));
  return found != converters().end() ? &found->second : nullptr;
}

std::vector<std::string_view> supported_operators() {
  std::vector<std::string_view> names;
  for (const auto& entry : converters()) names.push_back(entry.first);
  return names;
}

}  // namespace anyshape::onnx
