#pragma once

#include <filesystem>
#include <string_view>

#include "anyshape/options.h"
#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensors.h"
#include "ir/model.h"

namespace anyshape::onnx {

/// An ONNX model. The graphs it gives borrow their weights, and are valid only as long as it is.
class Source {
 public:
  explicit Source(const std::filesystem::path& path);
  /// The bytes must outlive this object.
  explicit Source(std::string_view bytes);

  Model import(const CompileOptions& options);

 private:
  MappedFile file_;
  ModelProto proto_;
  TensorReader tensors_;
};

/// In alphabetical order.
std::vector<std::string_view> supported_operators();

}  // namespace anyshape::onnx
