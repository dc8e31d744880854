#include "frontend/onnx/registry.h"
#include "ir/compose/control_flow.h"

namespace anyshape::onnx {
namespace {

using Values = std::vector<Value*>;

Outputs convert_if(Builder& b, const OnnxNode& node) {
  node.ignore({"then_branch", "else_branch"});
  const auto branch = [&](std::string_view name) {
    return [&node, name](Builder& inner, const Values& captured) {
      return node.call(name, inner, captured);
    };
  };
  return choose(b, node.input(0), node.captured(), branch("then_branch"), branch("else_branch"));
}

Value* as_condition(Builder& b, Value* x) { return b.reshape(x, {}); }

/// The state is the step's number, the condition and the carried values. The limit is the first
/// fixed value.
Outputs convert_loop(Builder& b, const OnnxNode& node) {
  const bool has_condition = node.optional_input(1) != nullptr;
  Value* limit =
      node.optional_input(0) != nullptr ? node.scalar(0).value() : b.size(sym::Int(INT64_MAX));
  Values state{b.scalar(0, DType::i64),
               has_condition ? as_condition(b, node.input(1)) : b.scalar(1, DType::boolean)};
  for (size_t i = 2; i < node.input_count(); ++i) state.push_back(node.input(i));
  Values fixed = node.captured();
  fixed.insert(fixed.begin(), limit);
  const auto goes_on = [](Builder& inner, Value* step, Value* condition, Value* most) {
    return inner.apply(Fn::logical_and, {condition, inner.apply(Fn::less, {step, most})});
  };
  const Values results =
      repeat(b, goes_on(b, state[0], state[1], limit), state, fixed,
             [&](Builder& inner, Values parameters) {
               Value* most = parameters[state.size()];
               parameters.erase(parameters.begin() + std::ssize(state));
               Values next = node.call("body", inner, parameters);
               if (next.empty()) fail("Its body gives no condition.");
               // Without a condition of its own, a loop ignores that of its body.
               next[0] = has_condition ? as_condition(inner, next[0]) : parameters[1];
               Value* step = inner.apply(Fn::add, parameters[0], 1);
               next.insert(next.begin(), {goes_on(inner, step, next[0], most), step});
               return next;
             });
  return Values(results.begin() + 2, results.end());
}

Outputs convert_scan(Builder& b, const OnnxNode& node) {
  if (node.opset() < 9) fail("Its form before opset 9 is not supported.");
  const int64_t scanned = node.int_attribute("num_scan_inputs");
  const int64_t carried = static_cast<int64_t>(node.input_count()) - scanned;
  const int64_t collected = std::ssize(node.graph_attribute("body").outputs) - carried;
  if (scanned < 1 || carried < 0 || collected < 0)
    fail("Its num_scan_inputs does not suit its inputs.");
  const auto setting = [&](std::string_view name, int64_t count, int64_t i) {
    return static_cast<int64_t>(node.ints(name, count, 0)[i]->value);
  };
  node.ignore({"scan_output_axes", "scan_output_directions"});

  Values state{b.scalar(0, DType::i64)};
  for (int64_t i = 0; i < carried; ++i) state.push_back(node.input(i));
  Values fixed;
  for (int64_t i = 0; i < scanned; ++i) {
    Value* x = node.input(carried + i);
    x = b.move_axis(x, to_axis(setting("scan_input_axes", scanned, i), x->rank()), 0);
    fixed.push_back(setting("scan_input_directions", scanned, i) != 0 ? b.flip(x, 0) : x);
    b.require(x->dim(0) == fixed[0]->dim(0), "cannot scan {} and {} steps together",
              {fixed[0]->dim(0), x->dim(0)});
  }
  for (Value* value : node.captured()) fixed.push_back(value);
  Values results = repeat(
      b, b.size(fixed[0]->dim(0) > 0, DType::boolean), state, fixed,
      [&](Builder& inner, Values parameters) {
        Value* step = inner.apply(Fn::add, parameters[0], 1);
        Value* goes_on = inner.apply(Fn::less, {step, inner.size(parameters[1 + carried]->dim(0))});
        for (int64_t i = 1 + carried; i <= carried + scanned; ++i)
          parameters[i] = inner.take(parameters[i], parameters[0], 0);
        Values next = node.call("body", inner, std::span(parameters).subspan(1));
        next.insert(next.begin(), {goes_on, step});
        return next;
      });
  results.erase(results.begin());
  for (int64_t i = 0; i < collected; ++i) {
    Value*& y = results[carried + i];
    if (setting("scan_output_directions", collected, i) != 0) y = b.flip(y, 0);
    y = b.move_axis(y, 0, to_axis(setting("scan_output_axes", collected, i), y->rank()));
  }
  return results;
}

}  // namespace

Converters control_converters() {
  return {{"If", convert_if}, {"Loop", convert_loop}, {"Scan", convert_scan}};
}

}  // namespace anyshape::onnx
