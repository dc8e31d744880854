// Sizes, assertions, branches and loops.
#include "frontend/torch/interpreter.h"
#include "ir/compose/control_flow.h"

namespace anyshape::torch {
namespace {

Outputs convert_item(Builder& b, const AtenNode& node) {
  Value* x = b.reshape(node.self(), {});
  // Reading an integer at once gives everything that is computed from it one symbol.
  return is_integer(x->dtype()) ? b.size(b.sizes_of(b.cast(x, DType::i64))[0]) : x;
}

Outputs convert_assert(Builder& b, const AtenNode& node) {
  b.require(b.condition_of(node.self()),
            fmt::format("fails: {}", node.string(1, "its condition is false")));
  return {};
}

template <bool kIsSize>
Outputs convert_constrain_range(Builder& b, const AtenNode& node) {
  const Shape values{node.size(0), node.size("min", kIsSize ? 0 : INT64_MIN),
                     node.size("max", INT64_MAX)};
  b.require(values[0] >= values[1] && values[0] <= values[2], "got {}, which is not from {} to {}",
            values);
  return {};
}

/// For what only tells PyTorch's own compilers about a tensor.
Outputs skip(Builder& /*b*/, const AtenNode& node) {
  node.ignore({0, "size", "stride"});
  return {};
}

const GraphDef& body_of(const AtenNode& node, int position) {
  if (node.argument(position).graph == nullptr) fail("It has no body.");
  return *node.argument(position).graph;
}

BuildFunction function_of(const AtenNode& node, int position) {
  return [&body = body_of(node, position)](Builder& b, const std::vector<Value*>& parameters) {
    return call_graph(b, body, parameters);
  };
}

Outputs convert_cond(Builder& b, const AtenNode& node) {
  return choose(b, node.self(), node.values(3), function_of(node, 1), function_of(node, 2));
}

Outputs convert_while_loop(Builder& b, const AtenNode& node) {
  const auto test = [&](Builder& inner, std::vector<Value*> state, std::span<Value* const> fixed) {
    state.insert(state.end(), fixed.begin(), fixed.end());
    const std::vector<Value*> results = call_graph(inner, body_of(node, 0), state);
    if (results.size() != 1) fail("It needs one condition.");
    return inner.cast(inner.reshape(results[0], {}), DType::boolean);
  };
  const std::vector<Value*> state = node.values(2);
  const std::vector<Value*> fixed = node.values(3);
  return repeat(b, test(b, state, fixed), state, fixed,
                [&](Builder& inner, const std::vector<Value*>& parameters) {
                  std::vector<Value*> next = call_graph(inner, body_of(node, 1), parameters);
                  next.insert(next.begin(),
                              test(inner, next, std::span(parameters).subspan(state.size())));
                  return next;
                });
}

Outputs convert_storage_offset(Builder& b, const AtenNode& node) {
  // Traces ask for an offset that depends on data only to assert that it is not negative.
  return b.size(sym::Int(node.recorded(0).offset.fixed.value_or(0)));
}

}  // namespace

Converters control_converters() {
  using N = const AtenNode&;
  constexpr std::string_view kMutation = "When a body writes to an operand";
  return {
      {"_assert_async _assert_scalar", convert_assert},
      {"_assert_tensor_metadata", skip},
      {"higher_order.cond", convert_cond, Aliases::never, kMutation},
      {"higher_order.while_loop", convert_while_loop, Aliases::never, kMutation},
      {"item _local_scalar_dense", convert_item},
      {"sym_constrain_range", convert_constrain_range<false>},
      {"sym_constrain_range_for_size", convert_constrain_range<true>},
      {"sym_numel",
       [](Builder& b, N n) -> Outputs { return b.size(sym::product(n.self()->shape())); }},
      {"sym_size",
       [](Builder& b, N n) -> Outputs {
         return b.size(n.self()->dim(to_axis(n.integer("dim"), n.self()->rank())));
       }},
      {"sym_storage_offset", convert_storage_offset},
  };
}

}  // namespace anyshape::torch
