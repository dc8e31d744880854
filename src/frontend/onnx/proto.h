// The parts of onnx.proto that inference needs. Views point into the model's bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace anyshape::onnx {

struct TensorProto {
  std::string_view name;
  int32_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw_data;
  std::vector<double> reals;      // float_data and double_data
  std::vector<int64_t> integers;  // int32_data, int64_data and uint64_data
  bool is_external = false;
  std::map<std::string_view, std::string_view> external_data;
};

struct GraphProto;

struct AttributeProto {
  std::string_view name;
  std::optional<double> real;
  std::optional<int64_t> integer;
  std::optional<std::string_view> text;
  std::optional<TensorProto> tensor;
  std::vector<double> reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
  std::vector<GraphProto> graphs;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;  // Empty for the standard one.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  using Dim = std::variant<std::monostate, int64_t, std::string_view>;
  std::string_view name;
  int32_t data_type = 0;  // 0 for anything but a tensor.
  std::optional<std::vector<Dim>> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  bool has_sparse_initializers = false;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::map<std::string_view, int64_t> opsets;  // By domain.
  GraphProto graph;
};

/// Nothing if the bytes are not a whole ONNX model.
std::optional<ModelProto> parse_model(std::string_view bytes);

}  // namespace anyshape::onnx
