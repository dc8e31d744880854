#include "passes/edit_region.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/ops.h"

namespace anyshape {

Value* operand_for(const Node& region, const Value* parameter) {
  const std::vector<Graph::Input>& inputs = region.as<Region>()->body->inputs();
  const auto found = std::ranges::find_if(
      inputs, [&](const Graph::Input& input) { return input.value.get() == parameter; });
  return region.input(found - inputs.begin());
}

Value* copy_out(Builder& b, const Node& region, const Value* inside, const Change& change) {
  std::unordered_map<const Value*, Value*> copies;
  const std::function<Value*(const Value*)> copy = [&](const Value* x) {
    if (copies.contains(x)) return copies[x];
    Value* made = nullptr;
    if (x->node() == nullptr) {
      made = operand_for(region, x);
    } else {
      std::vector<Value*> operands;
      for (const Value* operand : x->node()->inputs()) operands.push_back(copy(operand));
      made = b.add_like(*x->node(), operands);
    }
    return copies[x] = change ? change(x, made) : made;
  };
  return copy(inside);
}

Value* edit_region(Builder& b, const Node& region, const Change& change) {
  const Graph::Nodes& nodes = b.graph().nodes();
  const size_t first = nodes.size();
  const Value* result = copy_out(b, region, region.as<Region>()->body->outputs()[0], change);

  const auto body = std::make_shared<Graph>(b.graph().subgraph());
  std::vector<Value*> operands;
  std::unordered_map<const Value*, Value*> inside;
  for (size_t i = first; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    // A view of an operand is only strides.
    const bool is_layout = node.as<View>() != nullptr || node.as<Reshape>() != nullptr;
    if (node.inputs().empty() || (is_layout && (!inside.contains(node.input(0)) ||
                                                inside[node.input(0)]->node() == nullptr)))
      continue;
    std::vector<Value*> inputs;
    for (Value* input : node.inputs()) {
      if (!inside.contains(input)) {
        inside[input] = body->add_input(fmt::format("x{}", operands.size()), input->type());
        operands.push_back(input);
      }
      inputs.push_back(inside[input]);
    }
    inside[node.output()] = body->add(clone(node.op()), inputs, node.origin())->output();
  }
  body->set_outputs({inside.at(result)});
  return b.graph().add(std::make_unique<Region>(body), operands)->output();
}

}  // namespace anyshape
