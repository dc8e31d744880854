#pragma once

#include <filesystem>
#include <map>
#include <unordered_map>

#include "anyshape/tensor.h"
#include "base/file.h"
#include "frontend/onnx/proto.h"

namespace anyshape::onnx {

/// Throws Error for an element type that anyshape does not have.
DType to_dtype(int64_t data_type);

/// Gives the tensors of one model. Large ones are borrowed from its bytes or from its external
/// files, and are valid as long as those and this reader are.
class TensorReader {
 public:
  /// `model` is the model's file, if it has one.
  explicit TensorReader(std::optional<std::filesystem::path> model) : model_(std::move(model)) {}

  const Tensor& read(const TensorProto& proto);

 private:
  Tensor decode(const TensorProto& proto);
  /// The stored data, which has to fill the type and shape of `declared`.
  Tensor decode_as(const TensorProto& proto, const Tensor& declared);
  std::string_view external_bytes(const TensorProto& proto, int64_t needed);
  std::filesystem::path locate(std::string_view location) const;

  std::optional<std::filesystem::path> model_;
  std::map<std::string_view, MappedFile> files_;
  std::unordered_map<const TensorProto*, Tensor> tensors_;
};

}  // namespace anyshape::onnx
