#pragma once

#include "frontend/torch/registry.h"

namespace anyshape::torch {

/// Converts the nodes of a graph in order. Writes through views become new values of their bases,
/// so what it builds has no mutation.
class Interpreter {
 public:
  /// A tensor that may be written to.
  struct Variable {
    Value* value;
    // For a view:
    std::shared_ptr<Variable> base = {};
    std::function<Value*(Value*)> derive = {};  // From the value of the base.
    const Value* derived_from = nullptr;
  };
  using Ref = std::shared_ptr<Variable>;

  Interpreter(Builder& b, const GraphDef& graph) : b_(b), graph_(graph) {}

  void define(const std::string& name, Value* value) {
    variables_[name] = std::make_shared<Variable>(Variable{value});
  }
  /// The value of a name or a number, as it is now.
  Value* read(const Argument& argument);

  /// Throws Declined or Error with a sentence about the node that does not name it.
  void convert(const NodeDef& node);
  /// The same for all nodes, with errors that name the operator and the user's line.
  void convert_all();

 private:
  Ref find(const Argument& argument) const;
  Value* current(Variable& variable);
  void write(Variable& variable, Value* value);
  void collect(const Argument& argument, AtenNode::Values& values);
  void inline_block(const NodeDef& node);
  void bind_results(const AtenNode& node, const Match& match, const std::vector<Value*>& results);

  Builder& b_;
  const GraphDef& graph_;
  std::unordered_map<std::string, Ref> variables_;
};

/// The results of a graph that is a pure function, such as a branch.
std::vector<Value*> call_graph(Builder& b, const GraphDef& graph,
                               const std::vector<Value*>& arguments);

/// Whether the node has a converter, or needs none.
bool is_known_operator(const NodeDef& node);

/// "aten.add.Tensor at model.py:17", then the problem and the user's line.
std::string explain(const NodeDef& node, std::string_view problem);

}  // namespace anyshape::torch
