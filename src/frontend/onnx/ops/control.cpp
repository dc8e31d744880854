#include <algorithm>

#include "frontend/onnx/item_flow.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/padding.h"

namespace anyshape::onnx {
namespace {

using Values = std::vector<Value*>;

Outputs convert_if(Builder& b, const OnnxNode& node) {
  node.ignore({"then_branch", "else_branch"});
  const auto branch = [&](std::string_view name) {
    return [&node, name](Builder& inner, const Items& captured) {
      return node.call_items(name, inner, captured);
    };
  };
  return choose_items(b, node.input(0), node.captured_items(), branch("then_branch"),
                      branch("else_branch"));
}

Value* as_condition(Builder& b, const Item& x) {
  return b.reshape(as_tensor(x, "Its condition"), {});
}

/// How many of the graph's nodes and outputs read a name.
int64_t count_readers(const GraphProto& graph, std::string_view name) {
  return std::ranges::count(graph.outputs, name, &ValueInfoProto::name) +
         std::ranges::count_if(graph.nodes, [&](const NodeProto& node) {
           return std::ranges::count(node.inputs, name) > 0 || captured_names(node).contains(name);
         });
}

/// Whether the body's output is its input with one more last element, and nothing else reads them.
bool only_appends(const GraphProto& body, std::string_view input, std::string_view output) {
  int appends = 0;
  for (size_t step = 0; step <= body.nodes.size() && count_readers(body, input) == 1; ++step) {
    if (input == output) return appends == 1;
    const auto reader = std::ranges::find_if(body.nodes, [&](const NodeProto& node) {
      return !node.inputs.empty() && node.inputs[0] == input && node.outputs.size() == 1;
    });
    if (reader == body.nodes.end()) return false;
    const bool has_position = reader->inputs.size() > 2 && !reader->inputs[2].empty();
    const bool is_append = full_name(*reader) == "SequenceInsert" && !has_position;
    if (!is_append && full_name(*reader) != "Identity") return false;
    appends += is_append ? 1 : 0;
    input = reader->outputs[0];
  }
  return false;
}

std::set<size_t> appended_sequences(const GraphProto& body, const Items& state) {
  std::set<size_t> appended;
  for (size_t i = 2; i < std::min({state.size(), body.inputs.size(), body.outputs.size() + 1});
       ++i) {
    if (std::holds_alternative<Sequence>(state[i]) &&
        only_appends(body, body.inputs[i].name, body.outputs[i - 1].name))
      appended.insert(i);
  }
  return appended;
}

/// The state is the step's number, the condition and the carried values. The limit is the first
/// fixed value.
Outputs convert_loop(Builder& b, const OnnxNode& node) {
  const bool has_condition = node.optional_input(1) != nullptr;
  Value* limit =
      node.optional_input(0) != nullptr ? node.scalar(0).value() : b.size(sym::Int(INT64_MAX));
  Value* first = b.scalar(0, DType::i64);
  Value* starts = has_condition ? as_condition(b, node.input(1)) : b.scalar(1, DType::boolean);
  Items state{first, starts};
  for (size_t i = 2; i < node.input_count(); ++i)
    state.push_back(std::holds_alternative<Value*>(node.item(i)) ? node.input(i) : node.item(i));
  Items fixed = node.captured_items();
  fixed.insert(fixed.begin(), limit);
  const auto goes_on = [](Builder& inner, Value* step, Value* condition, Value* most) {
    return inner.apply(Fn::logical_and, {condition, inner.apply(Fn::less, {step, most})});
  };
  const auto body = [&](Builder& inner, Items parameters) {
    Value* most = std::get<Value*>(parameters[state.size()]);
    parameters.erase(parameters.begin() + std::ssize(state));
    Items next = node.call_items("body", inner, parameters);
    if (next.empty()) fail("Its body gives no condition.");
    // Without a condition of its own, a loop ignores that of its body.
    Value* condition = as_condition(inner, has_condition ? next[0] : parameters[1]);
    Value* step = inner.apply(Fn::add, std::get<Value*>(parameters[0]), 1);
    next[0] = condition;
    next.insert(next.begin(), {goes_on(inner, step, condition, most), step});
    return next;
  };
  const Items results = repeat_items(b, goes_on(b, first, starts, limit), state, fixed, body,
                                     appended_sequences(node.graph_attribute("body"), state));
  return Items(results.begin() + 2, results.end());
}

/// Runs `body` for each slice of the first `scanned` fixed values, along their first axis. It maps
/// (state..., slices..., other fixed values...) to (state..., collected...).
Values for_each_slice(Builder& b, Items state, const Items& fixed, int64_t scanned,
                      const BuildItems& body) {
  const sym::Int steps = std::get<Value*>(fixed[0])->dim(0);
  for (int64_t i = 1; i < scanned; ++i) {
    const sym::Int& other = std::get<Value*>(fixed[i])->dim(0);
    b.require(other == steps, "cannot scan {} and {} steps together", {steps, other});
  }
  state.insert(state.begin(), b.scalar(0, DType::i64));
  const auto step = [&](Builder& inner, Items parameters) {
    Value* at = std::get<Value*>(parameters[0]);
    Value* after = inner.apply(Fn::add, at, 1);
    Value* count = inner.size(std::get<Value*>(parameters[state.size()])->dim(0));
    for (Item& item : std::span(parameters).subspan(state.size(), scanned))
      item = inner.take(std::get<Value*>(item), at, 0);
    Items next = body(inner, {parameters.begin() + 1, parameters.end()});
    next.insert(next.begin(), {inner.apply(Fn::less, {after, count}), after});
    return next;
  };
  const Items results = repeat_items(b, b.size(steps > 0, DType::boolean), state, fixed, step);
  return as_tensors(std::span(results).subspan(1), "Each of its results");
}

class Scanner {
 public:
  /// The inputs from `first` on are the state and then the scanned tensors.
  Scanner(const OnnxNode& node, int64_t first)
      : node_(node),
        first_(first),
        scanned_(node.int_attribute("num_scan_inputs")),
        carried_(static_cast<int64_t>(node.input_count()) - first -
                 std::clamp<int64_t>(scanned_, 0, INT32_MAX)),
        collected_(std::ssize(node.graph_attribute("body").outputs) - carried_) {
    if (scanned_ < 1 || carried_ < 0 || collected_ < 0)
      fail("Its num_scan_inputs does not suit its inputs.");
  }

  Values scan(Builder& b) const {
    node_.ignore({"scan_output_axes", "scan_output_directions"});
    Items operands = inputs();
    for (int64_t i = 0; i < scanned_; ++i) {
      Value* x = node_.input(carried_ + i);
      x = b.move_axis(x, to_axis(setting("scan_input_axes", scanned_, i), x->rank()), 0);
      operands[carried_ + i] =
          setting("scan_input_directions", scanned_, i) != 0 ? b.flip(x, 0) : x;
    }
    Values results = run_body(b, operands);
    for (int64_t i = 0; i < collected_; ++i) {
      Value*& y = results[carried_ + i];
      if (setting("scan_output_directions", collected_, i) != 0) y = b.flip(y, 0);
      y = b.move_axis(y, 0, to_axis(setting("scan_output_axes", collected_, i), y->rank()));
    }
    return results;
  }

  /// Opset 8 has a batch axis in front of everything, and a length for each example.
  Values scan_batch(Builder& b) const {
    for (int64_t i = 0; i < carried_ + scanned_; ++i) {
      if (node_.input(first_ + i)->rank() < (i < carried_ ? 1 : 2))
        fail("Its inputs need a batch axis, and those that it scans a sequence axis too.");
    }
    const Value* x = node_.input(first_ + carried_);
    Value* lengths = node_.optional_input(0) != nullptr
                         ? b.reshape(node_.input(0), {x->dim(0)})
                         : b.broadcast_to(b.size(x->dim(1)), {x->dim(0)});
    Items operands = inputs();
    operands.insert(operands.begin(), lengths);
    Values results =
        for_each_slice(b, {}, operands, 1 + carried_ + scanned_, [&](Builder& inner, Items given) {
          const sym::Int length = inner.sizes_of(std::get<Value*>(given[0]))[0];
          const Values example = scan_example(inner, {given.begin() + 1, given.end()}, length);
          return Items(example.begin(), example.end());
        });
    // An empty batch would lose the sizes that the inputs give.
    for (int64_t i = 0; i < carried_; ++i)
      results[i] = b.reshape(results[i], node_.input(first_ + i)->shape());
    for (Value*& y : std::span(results).subspan(carried_))
      y = b.reshape(y, with_dim(y->shape(), 1, x->dim(1)));
    return results;
  }

 private:
  int64_t setting(std::string_view name, int64_t count, int64_t i) const {
    return static_cast<int64_t>(node_.ints(name, count, 0)[i]->value);
  }

  /// The state, the scanned tensors and the captured values.
  Items inputs() const {
    Items items = node_.captured_items();
    for (int64_t i = 0; i < carried_ + scanned_; ++i)
      items.insert(items.begin() + i, node_.input(first_ + i));
    return items;
  }

  Values run_body(Builder& b, const Items& operands) const {
    const auto split = operands.begin() + carried_;
    return for_each_slice(
        b, {operands.begin(), split}, {split, operands.end()}, scanned_,
        [&](Builder& inner, const Items& given) { return node_.call_items("body", inner, given); });
  }

  Values scan_example(Builder& b, Items operands, const sym::Int& length) const {
    const sym::Int most = std::get<Value*>(operands[carried_])->dim(0);
    b.require(length >= 0 && length <= most, "has a length of {} for sequences of {} steps",
              {length, most});
    for (int64_t i = 0; i < scanned_; ++i) {
      Value* x = std::get<Value*>(operands[carried_ + i]);
      b.require(x->dim(0) == most, "cannot scan {} and {} steps together", {most, x->dim(0)});
      x = b.slice(x, 0, 0, length);
      operands[carried_ + i] = setting("directions", scanned_, i) != 0 ? b.flip(x, 0) : x;
    }
    Values results = run_body(b, operands);
    for (Value*& y : std::span(results).subspan(carried_))
      y = pad(b, y, 0, 0, most - y->dim(0), PadMode::constant, b.scalar(0, y->dtype()));
    return results;
  }

  const OnnxNode& node_;
  int64_t first_;
  int64_t scanned_;
  int64_t carried_;
  int64_t collected_;
};

Outputs convert_scan(Builder& b, const OnnxNode& node) {
  return node.opset() < 9 ? Scanner(node, 1).scan_batch(b) : Scanner(node, 0).scan(b);
}

}  // namespace

Converters control_converters() {
  return {{"If", convert_if}, {"Loop", convert_loop}, {"Scan", convert_scan}};
}

}  // namespace anyshape::onnx
