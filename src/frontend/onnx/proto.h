// The parts of onnx.proto that inference needs. Views point into the model's bytes.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace anyshape::onnx {

constexpr int kMaxGraphNesting = 64;

/// The version of each domain. The standard one has an empty name.
using Opsets = std::map<std::string_view, int64_t>;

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

struct SparseTensorProto {
  TensorProto values;  // Its name is that of the whole.
  TensorProto indices;
  std::vector<int64_t> dims;
};

struct TypeProto {
  enum class Kind : uint8_t { tensor, sequence, optional, map, sparse_tensor };
  using Dim = std::variant<std::monostate, int64_t, std::string_view>;
  Kind kind = Kind::tensor;
  int32_t data_type = 0;  // Of a tensor, or of the tensors in a sequence. Else 0.
  std::optional<std::vector<Dim>> shape;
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
  std::optional<SparseTensorProto> sparse_tensor;
  std::optional<TypeProto> type;
  std::string_view reference;  // In a function, the attribute of the call that stands here.
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;  // Empty for the standard one.
  std::string_view overload;
  int64_t opset = 0;  // Of the standard domain, in the model or function that holds the node.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto : TypeProto {
  std::string_view name;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<SparseTensorProto> sparse_initializers;
};

struct FunctionProto {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  Opsets opsets;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> defaults;
  std::vector<NodeProto> nodes;
};

struct ModelProto {
  int64_t ir_version = 0;
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  std::deque<std::string> made_names;  // What views point into for names that the file lacks.
};

/// Nothing if the bytes are not a whole ONNX model.
std::optional<ModelProto> parse_model(std::string_view bytes);

}  // namespace anyshape::onnx
