#include "frontend/torch/interpreter.h"

#include <algorithm>

#include "base/text.h"

namespace anyshape::torch {
namespace {

using Kind = Argument::Kind;

/// A block under torch.no_grad or torch.autocast. The recorded types say all that these change.
bool is_block(const NodeDef& node) {
  return node.target == "higher_order.wrap_with_set_grad_enabled" ||
         node.target == "higher_order.wrap_with_autocast";
}

/// By the example that was traced. Sizes that come from data have none, and count as contiguous.
bool is_contiguous(const Recorded& tensor) {
  int64_t expected = 1;
  for (size_t axis = tensor.sizes.size(); axis-- > 0;) {
    const std::optional<int64_t> size = tensor.sizes[axis].example;
    if (size != 1 && tensor.strides[axis].example.value_or(expected) != expected) return false;
    if (!size || __builtin_mul_overflow(expected, *size, &expected)) break;
  }
  return true;
}

bool shares_memory(const AtenNode& node, Aliases aliases) {
  if (aliases == Aliases::never || aliases == Aliases::always) return aliases == Aliases::always;
  const Recorded& from = node.recorded(0);
  const Recorded& to = node.recorded_result();
  // A reshape that has to copy gives a contiguous result.
  if (aliases == Aliases::if_viewable) return is_contiguous(from) || !is_contiguous(to);
  return from.dtype == to.dtype && !node.flag("copy") &&
         std::ranges::equal(from.strides, to.strides, {}, &RecordedSize::example,
                            &RecordedSize::example);
}

void check_supported(const Recorded& recorded) {
  if (!recorded.unsupported.empty()) decline(fmt::format("It works on {}.", recorded.unsupported));
}

}  // namespace

bool is_known_operator(const NodeDef& node) {
  return is_block(node) || find_converter(node.target).converter != nullptr;
}

std::string explain(const NodeDef& node, std::string_view problem) {
  return fmt::format("{}. {}{}{}", node.origin(), problem, node.source.empty() ? "" : "\n    ",
                     node.source);
}

Interpreter::Ref Interpreter::find(const Argument& argument) const {
  if (argument.kind != Kind::name) decline("It is supported only on a single tensor.");
  if (!variables_.contains(argument.text))
    fail("It reads {}, but nothing defines that.", quote(argument.text));
  return variables_.at(argument.text);
}

Value* Interpreter::current(Variable& variable) {
  if (variable.base == nullptr) return variable.value;
  if (Value* base = current(*variable.base); base != variable.derived_from) {
    variable.value = variable.derive(base);
    variable.derived_from = base;
  }
  return variable.value;
}

Value* Interpreter::read(const Argument& argument) {
  return argument.kind == Kind::number ? number_value(b_, argument.number)
                                       : current(*find(argument));
}

void Interpreter::write(Variable& variable, Value* value) {
  if (variable.base != nullptr)
    return write(*variable.base, b_.assign(current(*variable.base), variable.derive, value));
  variable.value =
      b_.broadcast_to(b_.cast(value, variable.value->dtype()), b_.dims(variable.value));
}

void Interpreter::collect(const Argument& argument, AtenNode::Values& values) {
  if (argument.kind == Kind::unsupported)
    decline(fmt::format("It has an argument of the kind {}, which is not supported.",
                        quote(argument.text)));
  if (argument.kind == Kind::name) {
    check_supported(graph_.recorded(argument.text));
    values[argument.text] = read(argument);
  }
  for (const Argument& item : argument.items) collect(item, values);
}

void Interpreter::inline_block(const NodeDef& node) {
  auto argument = std::ranges::find_if(
      node.arguments, [](const auto& entry) { return entry.second.kind == Kind::graph; });
  if (argument == node.arguments.end()) fail("It has no body.");
  const GraphDef& body = *argument->second.graph;
  if (node.arguments.end() - argument != std::ssize(body.inputs) + 1 ||
      body.outputs.size() < node.results.size())
    fail("It does not match its body.");
  const auto share = [](Interpreter& from, const Argument& value) {
    return value.kind == Kind::name ? from.find(value)
                                    : std::make_shared<Variable>(Variable{from.read(value)});
  };
  Interpreter inner(b_, body);
  for (const Argument& input : body.inputs)
    inner.variables_[input.text] = share(*this, (++argument)->second);
  inner.convert_all();
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (!node.results[i].empty()) variables_[node.results[i]] = share(inner, body.outputs[i]);
  }
}

void Interpreter::bind_results(const AtenNode& node, const Match& match,
                               const std::vector<Value*>& results) {
  const NodeDef& def = node.def();
  const bool is_view = shares_memory(node, match.aliases);
  if (match.is_in_place && !is_view) write(*find(def.arguments.at(0).second), results.at(0));
  for (size_t i = 0; i < def.results.size(); ++i) {
    const std::string& name = def.results[i];
    if (name.empty()) continue;
    if (i >= results.size() || results[i] == nullptr) {
      if (graph_.names_read.contains(name))
        decline(fmt::format("Its result number {} is not supported.", i + 1));
      continue;
    }
    const Recorded& recorded = graph_.recorded(name);
    // An operator that takes a scalar as a vector of one gives a scalar again.
    Value* result = b_.cast(
        recorded.sizes.empty() || recorded.is_number ? b_.reshape(results[i], {}) : results[i],
        recorded.dtype);
    if (!recorded.is_number && result->rank() != std::ssize(recorded.sizes)) {
      decline(fmt::format("It gives {} axes here, but {} in PyTorch.", result->rank(),
                          recorded.sizes.size()));
    }
    if (is_view) {
      const auto derive = [&b = b_, node, i, convert = match.converter->convert,
                           is_scalar = result->rank() == 0](Value* base) {
        Value* view = convert(b, node.with_self(base)).values[i];
        return is_scalar ? b.reshape(view, {}) : view;
      };
      variables_[name] = std::make_shared<Variable>(
          Variable{result, find(def.arguments[0].second), derive, node.self()});
    } else if (match.is_in_place) {
      variables_[name] = find(def.arguments[0].second);
    } else {
      define(name, result);
    }
  }
}

void Interpreter::convert(const NodeDef& node) {
  if (is_block(node)) return inline_block(node);
  const Match match = find_converter(node.target);
  if (match.converter == nullptr) decline("It has no converter.");
  b_.set_origin(node.origin());
  AtenNode::Values values;
  for (const auto& argument : node.arguments) collect(argument.second, values);
  for (const std::string& name : node.results) {
    if (!name.empty()) check_supported(graph_.recorded(name));
  }
  const AtenNode aten(node, graph_, std::move(values), b_);
  const Outputs outputs = match.converter->convert(b_, aten);
  aten.check_all_read();
  bind_results(aten, match, outputs.values);
}

void Interpreter::convert_all() {
  for (const NodeDef& node : graph_.nodes) {
    try {
      convert(node);
    } catch (const Declined& declined) {
      decline("Cannot compile " + explain(node, declined.what()));
    } catch (const Error& error) {
      fail("Cannot compile {}", explain(node, error.what()));
    }
  }
}

std::vector<Value*> call_graph(Builder& b, const GraphDef& graph,
                               const std::vector<Value*>& arguments) {
  if (arguments.size() != graph.inputs.size()) fail("It does not match its body.");
  const std::string origin = b.origin();
  Interpreter interpreter(b, graph);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (graph.inputs[i].kind == Kind::name) interpreter.define(graph.inputs[i].text, arguments[i]);
  }
  interpreter.convert_all();
  b.set_origin(origin);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (graph.inputs[i].kind == Kind::name && interpreter.read(graph.inputs[i]) != arguments[i])
      decline("Its body writes to an operand.");
  }
  std::vector<Value*> results;
  for (const Argument& output : graph.outputs) results.push_back(interpreter.read(output));
  return results;
}

}  // namespace anyshape::torch
