#include "frontend/onnx/lookalikes.h"

namespace anyshape::onnx {
namespace {

bool is_pickle(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
}

/// It starts with the length of its JSON header, in 64 bits of which the upper half is 0.
bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

}  // namespace

std::string_view explain_other_file(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    return "is a Git LFS pointer, not the model itself. Fetch the model with \"git lfs pull\".";
  if (is_safetensors(bytes)) {
    return "is a safetensors file, which holds weights but no graph. Load them into the model, and "
           "export it with torch.export or to ONNX.";
  }
  if (is_pickle(bytes)) {
    return "is a pickle, such as a state_dict from torch.save, and holds no graph. Load it into "
           "the model, and export that with torch.export or to ONNX.";
  }
  if (bytes.starts_with("GGUF")) {
    return "is a GGUF file, which holds weights but no graph. Export the original model with "
           "torch.export or to ONNX.";
  }
  return "is not an ONNX model, or is cut short.";
}

}  // namespace anyshape::onnx
