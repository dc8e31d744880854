#pragma once

#include <string_view>

namespace anyshape::onnx {

/// For bytes that are not an ONNX model, what they are and what to do. It continues their name.
std::string_view explain_other_file(std::string_view bytes);

}  // namespace anyshape::onnx
