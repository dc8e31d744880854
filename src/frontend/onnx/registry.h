// The converter for each operator.
#pragma once

#include "frontend/onnx/node.h"

namespace anyshape::onnx {

struct Converter {
  std::string_view op_type;  // With its domain in front, unless that is the standard one.
  Outputs (*convert)(Builder&, const OnnxNode&);
};
using Converters = std::vector<Converter>;

// One list for each file under ops/.
Converters activation_converters();
Converters attention_converters();
Converters control_converters();
Converters elementwise_converters();
Converters fused_attention_converters();
Converters generator_converters();
Converters indexing_converters();
Converters layout_converters();
Converters linear_attention_converters();
Converters loss_converters();
Converters matmul_converters();
Converters microsoft_converters();
Converters normalization_converters();
Converters ordering_converters();
Converters quantization_converters();
Converters quantized_microsoft_converters();
Converters recurrent_converters();
Converters reduction_converters();
Converters resize_converters();
Converters scatter_converters();
Converters sequence_converters();
Converters signal_converters();
Converters vision_converters();
Converters window_converters();

/// Such as "Add" or "com.microsoft.Gelu".
std::string full_name(const NodeProto& node);
/// Null if there is none.
const Converter* find_converter(const NodeProto& node);

/// In alphabetical order.
std::vector<std::string_view> supported_operators();

}  // namespace anyshape::onnx
