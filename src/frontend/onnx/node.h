#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/error.h"
#include "frontend/onnx/graph.h"
#include "frontend/onnx/proto.h"
#include "frontend/onnx/tensors.h"
#include "ir/axes.h"
#include "ir/builder.h"
#include "ir/compose/term.h"

namespace anyshape::onnx {

/// One operator of the model, as a converter sees it. Converters throw Error with a sentence that
/// starts with "It", and the importer says which operator that is.
class OnnxNode {
 public:
  OnnxNode(const NodeProto& proto, Items inputs, const Scope& scope, Builder& b,
           const GraphConverter& converter)
      : proto_(proto),
        inputs_(std::move(inputs)),
        scope_(scope),
        b_(b),
        converter_(converter),
        was_read_(proto.attributes.size()) {}

  int64_t opset() const { return proto_.opset; }
  size_t input_count() const { return inputs_.size(); }
  /// No other node of the graph has it.
  std::string_view first_output() const { return proto_.outputs.empty() ? "" : proto_.outputs[0]; }
  size_t output_count() const { return proto_.outputs.size(); }
  bool has_output(size_t index) const {
    return index < output_count() && !proto_.outputs[index].empty();
  }

  Value* input(size_t index) const;
  /// Null if it is left out.
  Value* optional_input(size_t index) const;
  /// An input that need not be a tensor. One that is left out is a null tensor.
  const Item& item(size_t index) const;
  /// At least one.
  std::vector<Value*> all_inputs() const;
  /// An input in the type that arithmetic on it is done in.
  Term term(size_t index) const { return {b_, b_.widen(input(index))}; }
  /// An input with one element, as a scalar.
  Term scalar(size_t index) const { return {b_, b_.reshape(input(index), {})}; }

  bool has(std::string_view attribute) const { return find(attribute) != nullptr; }
  /// Accepts attributes that cannot change the result.
  void ignore(std::initializer_list<std::string_view> attributes) const {
    for (const std::string_view name : attributes) find(name);
  }
  /// An attribute with no fallback must be present.
  int64_t int_attribute(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double float_attribute(std::string_view name, std::optional<double> fallback = {}) const;
  std::string_view string_attribute(std::string_view name, std::string_view fallback) const;
  const Tensor& tensor_attribute(std::string_view name) const;
  const AttributeProto& attribute(std::string_view name) const;

  /// A list that older opsets give as an attribute and newer ones as an input. If its length
  /// varies, the graph forks. ops/axis_lists.h reads such a list without a fork.
  std::optional<Shape> sizes(std::string_view name, size_t input) const;
  /// A list of axes that may come from an input, checked and made non-negative.
  std::optional<Shape> axes(std::string_view name, size_t input, int64_t rank) const;
  /// A list of `count` integers in an attribute, or else that many of `fallback`.
  Shape ints(std::string_view name, int64_t count, int64_t fallback) const;
  /// The position among `choices` of a string attribute. The first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  const GraphProto& graph_attribute(std::string_view name) const;
  /// The values from outside that the node's graphs read.
  std::vector<Value*> captured() const;
  Items captured_items() const;
  /// Builds one of its graphs. `parameters` are the graph's inputs, then what stands for
  /// captured().
  std::vector<Value*> call(std::string_view name, Builder& b,
                           std::span<Value* const> parameters) const;
  Items call_items(std::string_view name, Builder& b, std::span<const Item> parameters) const;

  /// Throws if the converter never asked for some attribute, and so may have missed its meaning.
  void check_all_attributes_read() const;

 private:
  const AttributeProto* find(std::string_view name) const;

  const NodeProto& proto_;
  Items inputs_;
  const Scope& scope_;
  Builder& b_;
  const GraphConverter& converter_;
  mutable std::vector<bool> was_read_;
};

/// The results of an operator.
struct Outputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(Value* only) : values{only} {}
  Outputs(const Term& only) : values{only.value()} {}
  Outputs(std::vector<Value*> all) : values(std::move(all)) {}
  Outputs(Items all) : items(std::move(all)) {}
  // NOLINTEND(google-explicit-constructor)
  std::vector<Value*> values;
  Items items;  // Instead of `values`, where some may not be tensors.
};

}  // namespace anyshape::onnx
