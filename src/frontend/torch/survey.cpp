#include "frontend/torch/survey.h"

#include "frontend/torch/interpreter.h"

namespace anyshape::torch {
namespace {

/// A graph that is thrown away, with an input for each operand of one node.
class Trial {
 public:
  Trial(Builder& b, const GraphDef& graph, Interpreter& interpreter)
      : b_(b), graph_(graph), interpreter_(interpreter) {}

  void add_operand(const Argument& argument) {
    for (const Argument& item : argument.items) add_operand(item);
    if (argument.kind != Argument::Kind::name) return;
    const Recorded& recorded = graph_.recorded(argument.text);
    Shape shape;
    if (recorded.is_number && recorded.dtype == DType::i64) {
      return interpreter_.define(argument.text, b_.size(size_for(recorded.sizes[0], true)));
    }
    for (size_t axis = 0; !recorded.is_number && axis < recorded.sizes.size(); ++axis)
      shape.push_back(size_for(recorded.sizes[axis], false));
    interpreter_.define(argument.text,
                        b_.graph().add_input(argument.text, {recorded.dtype, shape}));
  }

 private:
  sym::Int size_for(const RecordedSize& size, bool may_be_negative) {
    if (size.fixed) return *size.fixed;
    const auto [entry, is_new] =
        symbols_.try_emplace(size.expression, sym::symbol(fmt::format("s{}", symbols_.size())));
    if (is_new && may_be_negative) b_.graph().add_size_input(entry->second->name, entry->second);
    return entry->second;
  }

  Builder& b_;
  const GraphDef& graph_;
  Interpreter& interpreter_;
  std::map<std::string, sym::Int> symbols_;
};

}  // namespace

std::vector<Objection> survey(const Program& program) {
  std::vector<Objection> objections;

  for (size_t i = 0; i < program.graph.nodes.size(); ++i) {
    const NodeDef& node = program.graph.nodes[i];
    try {
      Graph scratch;
      Builder b(scratch);
      Interpreter interpreter(b, program.graph);
      Trial trial(b, program.graph, interpreter);
      if (is_known_operator(node)) {
        for (const auto& argument : node.arguments) trial.add_operand(argument.second);
      }
      interpreter.convert(node);
    } catch (const Declined& declined) {
      objections.push_back({i, false, explain(node, declined.what())});
    } catch (const Error& error) {
      objections.push_back({i, true, explain(node, error.what())});
    }
  }
  return objections;
}

}  // namespace anyshape::torch
