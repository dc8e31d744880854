#include "frontend/onnx/node.h"

#include <algorithm>

#include "base/text.h"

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
  return inputs_[index];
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
  return tensors_.read(typed(attribute(name).tensor, name));
}

std::optional<Shape> OnnxNode::sizes(std::string_view name, size_t input) const {
  if (has(name)) return to_shape(attribute(name).integers);
  if (Value* given = optional_input(input)) return b_.sizes_of(given);
  return std::nullopt;
}

std::optional<std::vector<int64_t>> OnnxNode::constants(std::string_view name, size_t input) const {
  const std::optional<Shape> values = sizes(name, input);
  if (!values) return std::nullopt;
  std::optional<std::vector<int64_t>> fixed = fixed_dims(*values);
  if (!fixed) fail("Its {} must be known at compile time.", name);
  return fixed;
}

void OnnxNode::check_all_attributes_read() const {
  for (size_t i = 0; i < was_read_.size(); ++i) {
    if (!was_read_[i]) fail("Its attribute {} is not supported.", quote(proto_.attributes[i].name));
  }
}

}  // namespace anyshape::onnx
