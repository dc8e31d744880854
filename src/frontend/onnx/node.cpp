#include "frontend/onnx/node.h"

#include <algorithm>

#include "base/text.h"
#include "frontend/onnx/ops/axis_lists.h"

namespace anyshape::onnx {
namespace {

template <class T>
const T& typed(const std::optional<T>& value, std::string_view name) {
  if (!value) fail("Its attribute {} has the wrong type.", quote(name));
  return *value;
}

}  // namespace

Value* OnnxNode::input(size_t index) const {
  if (optional_input(index) == nullptr) fail("It lacks its input number {}.", index + 1);
  return optional_input(index);
}

Value* OnnxNode::optional_input(size_t index) const {
  if (const auto* x = std::get_if<Value*>(&item(index))) return *x;
  fail("Its input number {} must be a tensor.", index + 1);
}

const Item& OnnxNode::item(size_t index) const {
  static const Item kLeftOut;
  return index < inputs_.size() ? inputs_[index] : kLeftOut;
}

std::vector<Value*> OnnxNode::all_inputs() const {
  std::vector<Value*> all{input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

const AttributeProto* OnnxNode::find(std::string_view name) const {
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  if (found == proto_.attributes.end()) return nullptr;
  was_read_[found - proto_.attributes.begin()] = true;
  return &*found;
}

const AttributeProto& OnnxNode::attribute(std::string_view name) const {
  if (!has(name)) fail("It lacks the attribute {}.", quote(name));
  return *find(name);
}

int64_t OnnxNode::int_attribute(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : typed(attribute(name).integer, name);
}

double OnnxNode::float_attribute(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : typed(attribute(name).real, name);
}

std::string_view OnnxNode::string_attribute(std::string_view name,
                                            std::string_view fallback) const {
  return has(name) ? typed(attribute(name).text, name) : fallback;
}

const Tensor& OnnxNode::tensor_attribute(std::string_view name) const {
  if (const auto& sparse = attribute(name).sparse_tensor) return converter_.read_sparse(*sparse);
  return converter_.tensors().read(typed(attribute(name).tensor, name));
}

std::optional<Shape> OnnxNode::sizes(std::string_view name, size_t input) const {
  if (has(name)) return to_shape(attribute(name).integers);
  if (Value* given = optional_input(input)) return b_.sizes_of(given);
  return std::nullopt;
}

std::optional<Shape> OnnxNode::axes(std::string_view name, size_t input, int64_t rank) const {
  const std::optional<List> list = read_list(b_, *this, name, input, rank);
  if (!list) return std::nullopt;
  return checked_axes(b_, with_fixed_length(b_, *list), rank);
}

Shape OnnxNode::ints(std::string_view name, int64_t count, int64_t fallback) const {
  Shape values = has(name) ? to_shape(attribute(name).integers) : Shape(count, fallback);
  if (std::ssize(values) != count) fail("Its attribute {} needs {} values.", quote(name), count);
  return values;
}

size_t OnnxNode::choice(std::string_view name,
                        std::initializer_list<std::string_view> choices) const {
  const std::string_view given = string_attribute(name, *choices.begin());
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) fail("Its {} {} is not supported.", name, quote(given));
  return found - choices.begin();
}

const GraphProto& OnnxNode::graph_attribute(std::string_view name) const {
  if (attribute(name).graphs.size() != 1) fail("Its attribute {} has the wrong type.", quote(name));
  return attribute(name).graphs[0];
}

std::vector<Value*> OnnxNode::captured() const {
  return as_tensors(captured_items(), "Each value that its graphs read");
}

Items OnnxNode::captured_items() const {
  Items items;
  for (const std::string_view name : captured_names(proto_)) items.push_back(scope_.get(name));
  return items;
}

std::vector<Value*> OnnxNode::call(std::string_view name, Builder& b,
                                   std::span<Value* const> parameters) const {
  return as_tensors(call_items(name, b, Items(parameters.begin(), parameters.end())),
                    "Each result of its graphs");
}

Items OnnxNode::call_items(std::string_view name, Builder& b,
                           std::span<const Item> parameters) const {
  const GraphProto& graph = graph_attribute(name);
  const std::set<std::string_view> outer = captured_names(proto_);
  if (parameters.size() != graph.inputs.size() + outer.size())
    fail("Its graph {} has the wrong number of inputs.", quote(name));
  const std::set<std::string_view> wanted = free_names(graph);
  Scope scope;
  auto parameter = parameters.begin();
  for (const ValueInfoProto& input : graph.inputs) scope.define(input.name, *parameter++);
  for (const std::string_view outer_name : outer) {
    if (wanted.contains(outer_name)) scope.define(outer_name, *parameter);
    ++parameter;
  }
  const std::string origin = b.origin();
  Items results = converter_.convert(b, graph, std::move(scope));
  b.set_origin(origin);
  return results;
}

void OnnxNode::check_all_attributes_read() const {
  for (size_t i = 0; i < was_read_.size(); ++i) {
    if (!was_read_[i]) fail("Its attribute {} is not supported.", quote(proto_.attributes[i].name));
  }
}

}  // namespace anyshape::onnx
