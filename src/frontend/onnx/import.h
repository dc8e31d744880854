#pragma once

#include <filesystem>
#include <string_view>

#include "frontend/import.h"
#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensors.h"

namespace anyshape::onnx {

class Source final : public ModelSource {
 public:
  explicit Source(const std::filesystem::path& path);
  /// The bytes must outlive this object.
  explicit Source(std::string_view bytes);

  Model import(const CompileOptions& options) override;

 private:
  MappedFile file_;
  ModelProto proto_;
  TensorReader tensors_;
};

}  // namespace anyshape::onnx
