// Operators on sequences of tensors and on optional values.
#include "frontend/onnx/item_flow.h"
#include "frontend/onnx/registry.h"
#include "frontend/onnx/sequence.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

const Sequence& sequence_input(const OnnxNode& node) {
  const auto* sequence = std::get_if<Sequence>(&node.item(0));
  if (sequence == nullptr) fail("Its first input must be a sequence.");
  return *sequence;
}

Int position(Builder& b, const OnnxNode& node, size_t input, const Int& fallback) {
  return node.optional_input(input) != nullptr ? b.sizes_of(node.scalar(input).value())[0]
                                               : fallback;
}

Outputs convert_empty(Builder& /*b*/, const OnnxNode& node) {
  return Items{Sequence{to_dtype(node.int_attribute("dtype", 1)), Listed()}};
}

Outputs convert_construct(Builder& /*b*/, const OnnxNode& node) {
  const Listed elements = node.all_inputs();
  for (const Value* x : elements) {
    if (x->dtype() != elements[0]->dtype()) fail("Its inputs must have one element type.");
  }
  return Items{Sequence{elements[0]->dtype(), elements}};
}

Outputs convert_length(Builder& b, const OnnxNode& node) {
  return b.size(length_of(b, sequence_input(node)));
}

Outputs convert_at(Builder& b, const OnnxNode& node) {
  return element_at(b, sequence_input(node), b.sizes_of(node.scalar(1).value())[0]);
}

Outputs convert_insert(Builder& b, const OnnxNode& node) {
  const Sequence& sequence = sequence_input(node);
  return Items{insert_at(b, sequence, position(b, node, 2, length_of(b, sequence)), node.input(1))};
}

Outputs convert_erase(Builder& b, const OnnxNode& node) {
  return Items{erase_at(b, sequence_input(node), position(b, node, 1, -1))};
}

Outputs convert_split(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  const int64_t axis = to_axis(node.int_attribute("axis", 0), x->rank());
  const bool keeps_axis = node.int_attribute("keepdims", 1) != 0;
  Value* split = node.optional_input(1) != nullptr ? node.input(1) : b.scalar(1, DType::i64);
  if (!is_integer(split->dtype()) || split->rank() > 1)
    fail("Its split must be an integer or a list of integers.");
  split = b.cast(split, DType::i64);
  if (split->rank() == 1) return Items{split_by_lengths(b, x, axis, split)};

  const Int length = b.sizes_of(split)[0];
  b.require(length > 0, "cannot split a tensor into pieces of length {}", {length});
  if (keeps_axis || b.facts().refutes(length == 1))
    return Items{Sequence{x->dtype(), Chunks{x, b.size(length), axis, true}}};
  // The specification ignores keepdims once a split is given. PyTorch writes unbind with a split of
  // 1 and keepdims=0, and ONNX Runtime drops the axis.
  b.require(length == 1, "cannot drop an axis of size {}", {length});
  return Items{unstack(b, x, axis)};
}

Outputs convert_concat(Builder& b, const OnnxNode& node) {
  return join_elements(b, sequence_input(node), node.int_attribute("axis"),
                       node.int_attribute("new_axis", 0) != 0);
}

/// The body's results for one position. `operands` are the node's inputs and then those captured.
std::vector<Value*> map_element(Builder& b, const OnnxNode& node, Items operands, const Int& at) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (const auto* sequence = std::get_if<Sequence>(&operands[i]))
      operands[i] = element_at(b, *sequence, at);
  }
  return as_tensors(node.call_items("body", b, operands), "Each result of its body");
}

Items map_unrolled(Builder& b, const OnnxNode& node, const Items& operands, int64_t count) {
  Items results;
  for (int64_t at = 0; at < count; ++at) {
    const std::vector<Value*> elements = map_element(b, node, operands, at);
    for (size_t i = 0; i < elements.size(); ++i) {
      if (at == 0) results.emplace_back(Sequence{elements[i]->dtype(), Listed()});
      std::get<Listed>(std::get<Sequence>(results[i]).form).push_back(elements[i]);
    }
  }
  return results;
}

/// The state is the position and then the results so far.
Items map_in_loop(Builder& b, const OnnxNode& node, const Items& operands, const Int& count) {
  Items state{b.scalar(0, DType::i64)};
  std::set<size_t> appended;
  for (const ValueInfoProto& output : node.graph_attribute("body").outputs) {
    appended.insert(state.size());
    state.emplace_back(Sequence{to_dtype(output.data_type), Listed()});
  }
  const auto body = [&](Builder& inner, const Items& parameters) {
    const Items given(parameters.begin() + std::ssize(state), parameters.end());
    const Int at = inner.sizes_of(std::get<Value*>(parameters[0]))[0];
    Items next{inner.size(at + 1 < length_of(inner, std::get<Sequence>(given[0])), DType::boolean),
               inner.size(at + 1)};
    for (Value* element : map_element(inner, node, given, at)) {
      const auto& so_far = std::get<Sequence>(parameters[next.size() - 1]);
      next.emplace_back(insert_at(inner, so_far, length_of(inner, so_far), element));
    }
    return next;
  };
  const Items results =
      repeat_items(b, b.size(count > 0, DType::boolean), state, operands, body, appended);
  return {results.begin() + 1, results.end()};
}

Outputs convert_map(Builder& b, const OnnxNode& node) {
  const Int count = length_of(b, sequence_input(node));
  Items operands;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const auto* sequence = std::get_if<Sequence>(&node.item(i));
    operands.push_back(sequence != nullptr ? node.item(i) : node.input(i));
    if (sequence == nullptr) continue;
    const Int length = length_of(b, *sequence);
    b.require(length == count, "cannot map sequences of {} and {} tensors together",
              {count, length});
  }
  for (const Item& item : node.captured_items()) operands.push_back(item);
  const auto* listed = std::get_if<Listed>(&sequence_input(node).form);
  if (listed == nullptr) return map_in_loop(b, node, operands, count);
  if (!listed->empty()) return map_unrolled(b, node, operands, std::ssize(*listed));
  Items results;
  for (const ValueInfoProto& output : node.graph_attribute("body").outputs)
    results.emplace_back(Sequence{to_dtype(output.data_type), Listed()});
  return results;
}

Outputs convert_optional(Builder& b, const OnnxNode& node) {
  node.ignore({"type"});
  if (const auto* sequence = std::get_if<Sequence>(&node.item(0)))
    return Items{Optional{b.scalar(1, DType::boolean), *sequence, false}};
  if (Value* x = node.optional_input(0))
    return Items{Optional{b.scalar(1, DType::boolean), {x->dtype(), Listed{x}}, true}};
  const std::optional<TypeProto>& type = node.attribute("type").type;
  if (!type || type->data_type == 0) fail("Its type must be a tensor or a sequence of tensors.");
  return Items{Optional{b.scalar(0, DType::boolean),
                        {to_dtype(type->data_type), Listed()},
                        type->kind == TypeProto::Kind::tensor}};
}

Outputs convert_has_element(Builder& b, const OnnxNode& node) {
  if (const auto* optional = std::get_if<Optional>(&node.item(0))) return optional->is_present;
  const bool is_given =
      std::holds_alternative<Sequence>(node.item(0)) || node.optional_input(0) != nullptr;
  return b.scalar(is_given ? 1 : 0, DType::boolean);
}

Outputs convert_get_element(Builder& b, const OnnxNode& node) {
  if (std::holds_alternative<Sequence>(node.item(0))) return Items{node.item(0)};
  const auto* optional = std::get_if<Optional>(&node.item(0));
  if (optional == nullptr) return node.input(0);
  if (optional->holds_tensor && is_always_empty(optional->content))
    throw NoElement("It got an optional that holds nothing.");
  b.require(optional->holds_tensor ? length_of(b, optional->content) > 0
                                   : b.condition_of(optional->is_present),
            "got an optional that holds nothing");
  if (optional->holds_tensor) return element_at(b, optional->content, 0);
  return Items{optional->content};
}

}  // namespace

Converters sequence_converters() {
  return {
      {"ConcatFromSequence", convert_concat},
      {"Optional", convert_optional},
      {"OptionalGetElement", convert_get_element},
      {"OptionalHasElement", convert_has_element},
      {"SequenceAt", convert_at},
      {"SequenceConstruct", convert_construct},
      {"SequenceEmpty", convert_empty},
      {"SequenceErase", convert_erase},
      {"SequenceInsert", convert_insert},
      {"SequenceLength", convert_length},
      {"SequenceMap", convert_map},
      {"SplitToSequence", convert_split},
  };
}

}  // namespace anyshape::onnx
