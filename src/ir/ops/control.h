// Primitives that run other graphs.
#pragma once

#include <functional>

#include "ir/op.h"

namespace anyshape {

/// A node that calls functions. The sizes of its results may be new symbols.
struct Control : Op {
  /// Runs the function of that number on tensors.
  using Invoke = std::function<std::vector<Tensor>(size_t function, const std::vector<Tensor>&)>;

  Shape dims;     // Of all results, one after the other.
  Shape defines;  // For each of `dims`, the symbol that takes its value, or else 0.

  virtual std::vector<const Graph*> functions() const = 0;
  /// The whole meaning of the node, however its functions are run. No result is borrowed.
  virtual std::vector<Tensor> run(std::vector<Tensor> operands, const Invoke& invoke) const = 0;

  Shape defined_symbols() const final;
  std::vector<Tensor> evaluate(const Call& call) const final;

 protected:
  /// Checks the condition, and that each function takes the operands after it.
  void expect_operands(const Operands& operands) const;
  /// The types of results that have the ranks and element types of these.
  std::vector<Type> result_types(const Operands& operands, std::vector<Type> alike) const;
};

/// if(condition, operands...) calls one of two functions.
struct If final : Control {
  Function then_branch;
  Function else_branch;

  std::string_view name() const override { return "if"; }
  std::vector<Attribute> attributes() override {
    return {{"then", &then_branch}, {"else", &else_branch}, {"dims", &dims}, {"defines", &defines}};
  }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<const Graph*> functions() const override {
    return {then_branch.graph.get(), else_branch.graph.get()};
  }
  std::vector<Tensor> run(std::vector<Tensor> operands, const Invoke& invoke) const override;
};

/// while(condition, fixed..., state...) gives the last state, and then each collected value of all
/// steps stacked along a new first axis. As long as the condition holds, the body maps (fixed...,
/// state...) to (condition, state..., collected...).
struct While final : Control {
  Function body;
  int64_t collected = 0;

  std::string_view name() const override { return "while"; }
  std::vector<Attribute> attributes() override {
    return {{"body", &body}, {"collected", &collected}, {"dims", &dims}, {"defines", &defines}};
  }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<const Graph*> functions() const override { return {body.graph.get()}; }
  std::vector<Tensor> run(std::vector<Tensor> operands, const Invoke& invoke) const override;
};

}  // namespace anyshape
