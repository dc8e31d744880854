#include "frontend/onnx/proto.h"

#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace anyshape::onnx {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

void expect(const pbf_reader& field, Wire type) {
  if (field.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
}

std::string_view text(pbf_reader& field) {
  expect(field, Wire::length_delimited);
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

int64_t integer(pbf_reader& field) {
  expect(field, Wire::varint);
  return field.get_int64();
}

// A repeated number may come packed or one at a time.
void append_integers(pbf_reader& field, std::vector<int64_t>& out) {
  if (field.wire_type() != Wire::length_delimited) return out.push_back(integer(field));
  for (const int64_t value : field.get_packed_int64()) out.push_back(value);
}

void append_floats(pbf_reader& field, std::vector<double>& out) {
  if (field.wire_type() == Wire::fixed32) return out.push_back(field.get_float());
  expect(field, Wire::length_delimited);
  for (const float value : field.get_packed_float()) out.push_back(value);
}

void append_doubles(pbf_reader& field, std::vector<double>& out) {
  if (field.wire_type() == Wire::fixed64) return out.push_back(field.get_double());
  expect(field, Wire::length_delimited);
  for (const double value : field.get_packed_double()) out.push_back(value);
}

/// Calls `read` on each field. It returns false for a field that it does not want.
template <class Read>
void for_each_field(std::string_view message, Read read) {
  for (pbf_reader field(message.data(), message.size()); field.next();) {
    if (!read(field)) field.skip();
  }
}

/// The last string or message with this field number.
std::optional<std::string_view> find_field(std::string_view message, uint32_t tag) {
  std::optional<std::string_view> found;
  for (pbf_reader field(message.data(), message.size()); field.next(tag);) found = text(field);
  return found;
}

int64_t find_integer(std::string_view message, uint32_t tag, int64_t fallback = 0) {
  for (pbf_reader field(message.data(), message.size()); field.next(tag);)
    fallback = integer(field);
  return fallback;
}

std::string_view standard_as_empty(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

Opsets parse_opsets(std::string_view message, uint32_t tag) {
  Opsets opsets;
  for (pbf_reader field(message.data(), message.size()); field.next(tag);) {
    const std::string_view opset = text(field);
    opsets[standard_as_empty(find_field(opset, 1).value_or(""))] = find_integer(opset, 2);
  }
  return opsets;
}

TypeProto::Dim parse_dim(std::string_view message) {
  if (const int64_t size = find_integer(message, 1, -1); size >= 0) return size;
  const std::string_view label = find_field(message, 2).value_or("");
  return label.empty() ? TypeProto::Dim() : label;
}

TypeProto parse_type(std::string_view message) {
  TypeProto type;
  if (find_field(message, 5)) type.kind = TypeProto::Kind::map;
  if (find_field(message, 8)) type.kind = TypeProto::Kind::sparse_tensor;
  if (find_field(message, 9)) type.kind = TypeProto::Kind::optional;
  if (const std::optional<std::string_view> sequence = find_field(message, 4)) {
    type.kind = TypeProto::Kind::sequence;
    message = find_field(*sequence, 1).value_or("");
  }
  const std::string_view tensor = find_field(message, 1).value_or("");
  type.data_type = static_cast<int32_t>(find_integer(tensor, 1));
  if (const std::optional<std::string_view> shape = find_field(tensor, 2)) {
    type.shape.emplace();
    for (pbf_reader field(shape->data(), shape->size()); field.next(1);)
      type.shape->push_back(parse_dim(text(field)));
  }
  return type;
}

// clang-format off
TensorProto parse_tensor(std::string_view message) {
  TensorProto tensor;
  for_each_field(message, [&](pbf_reader& field) {
    switch (field.tag()) {
      case 1: append_integers(field, tensor.dims); break;
      case 2: tensor.data_type = static_cast<int32_t>(integer(field)); break;
      case 4: append_floats(field, tensor.reals); break;
      case 5: case 7: case 11: append_integers(field, tensor.integers); break;
      case 8: tensor.name = text(field); break;
      case 9: tensor.raw_data = text(field); break;
      case 10: append_doubles(field, tensor.reals); break;
      case 13: {
        const std::string_view entry = text(field);
        tensor.external_data[find_field(entry, 1).value_or("")] = find_field(entry, 2).value_or("");
        break;
      }
      case 14: tensor.is_external = integer(field) == 1; break;
      default: return false;
    }
    return true;
  });
  return tensor;
}

SparseTensorProto parse_sparse_tensor(std::string_view message) {
  SparseTensorProto sparse;
  for_each_field(message, [&](pbf_reader& field) {
    switch (field.tag()) {
      case 1: sparse.values = parse_tensor(text(field)); break;
      case 2: sparse.indices = parse_tensor(text(field)); break;
      case 3: append_integers(field, sparse.dims); break;
      default: return false;
    }
    return true;
  });
  return sparse;
}

GraphProto parse_graph(std::string_view message, int depth);

AttributeProto parse_attribute(std::string_view message, int depth) {
  AttributeProto attribute;
  for_each_field(message, [&](pbf_reader& field) {
    switch (field.tag()) {
      case 1: attribute.name = text(field); break;
      case 2: expect(field, Wire::fixed32); attribute.real = field.get_float(); break;
      case 3: attribute.integer = integer(field); break;
      case 4: attribute.text = text(field); break;
      case 5: attribute.tensor = parse_tensor(text(field)); break;
      case 6: attribute.graphs.push_back(parse_graph(text(field), depth + 1)); break;
      case 7: append_floats(field, attribute.reals); break;
      case 8: append_integers(field, attribute.integers); break;
      case 9: attribute.texts.push_back(text(field)); break;
      case 14: attribute.type = parse_type(text(field)); break;
      case 21: attribute.reference = text(field); break;
      case 22: attribute.sparse_tensor = parse_sparse_tensor(text(field)); break;
      default: return false;
    }
    return true;
  });
  // Writers built on proto3 leave out a value that is 0, and keep only its type.
  const int64_t type = find_integer(message, 20);
  if (type == 1 && !attribute.real) attribute.real = 0;
  if (type == 2 && !attribute.integer) attribute.integer = 0;
  return attribute;
}

NodeProto parse_node(std::string_view message, int depth) {
  NodeProto node;
  for_each_field(message, [&](pbf_reader& field) {
    switch (field.tag()) {
      case 1: node.inputs.push_back(text(field)); break;
      case 2: node.outputs.push_back(text(field)); break;
      case 3: node.name = text(field); break;
      case 4: node.op_type = text(field); break;
      case 5: node.attributes.push_back(parse_attribute(text(field), depth)); break;
      case 7: node.domain = standard_as_empty(text(field)); break;
      case 8: node.overload = text(field); break;
      default: return false;
    }
    return true;
  });
  return node;
}

FunctionProto parse_function(std::string_view message) {
  FunctionProto function;
  for_each_field(message, [&](pbf_reader& field) {
    switch (field.tag()) {
      case 1: function.name = text(field); break;
      case 4: function.inputs.push_back(text(field)); break;
      case 5: function.outputs.push_back(text(field)); break;
      case 7: function.nodes.push_back(parse_node(text(field), 0)); break;
      case 10: function.domain = standard_as_empty(text(field)); break;
      case 11: function.defaults.push_back(parse_attribute(text(field), 0)); break;
      case 13: function.overload = text(field); break;
      default: return false;
    }
    return true;
  });
  function.opsets = parse_opsets(message, 9);
  return function;
}
// clang-format on

ValueInfoProto parse_value_info(std::string_view message) {
  return {parse_type(find_field(message, 2).value_or("")), find_field(message, 1).value_or("")};
}

GraphProto parse_graph(std::string_view message, int depth) {
  if (depth > kMaxGraphNesting) fail("The model nests graphs more than {} deep.", kMaxGraphNesting);
  GraphProto graph;
  // clang-format off
  for_each_field(message, [&](pbf_reader& field) {
    switch (field.tag()) {
      case 1: graph.nodes.push_back(parse_node(text(field), depth)); break;
      case 5: graph.initializers.push_back(parse_tensor(text(field))); break;
      case 11: graph.inputs.push_back(parse_value_info(text(field))); break;
      case 12: graph.outputs.push_back(parse_value_info(text(field))); break;
      case 15: graph.sparse_initializers.push_back(parse_sparse_tensor(text(field))); break;
      default: return false;
    }
    return true;
  });
  // clang-format on
  return graph;
}

}  // namespace

std::optional<ModelProto> parse_model(std::string_view bytes) {
  try {
    const std::optional<std::string_view> graph = find_field(bytes, 7);
    if (!graph) return std::nullopt;
    ModelProto model{
        find_integer(bytes, 1), parse_opsets(bytes, 8), parse_graph(*graph, 0), {}, {}};
    for (pbf_reader field(bytes.data(), bytes.size()); field.next(25);)
      model.functions.push_back(parse_function(text(field)));
    return model;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace anyshape::onnx
