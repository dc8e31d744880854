#pragma once

#include "ir/op.h"

namespace anyshape {

/// Runs a subgraph with one result as one kernel. The values inside never go to memory whole.
struct Region final : Op {
  explicit Region(std::shared_ptr<Graph> body = nullptr) : body(std::move(body)) {}
  std::shared_ptr<Graph> body;

  std::string_view name() const override { return "region"; }
  std::vector<Attribute> attributes() override { return {{"body", &body}}; }
  std::vector<Type> infer(const Operands& operands) const override;
  std::vector<Tensor> evaluate(const Call& call) const override;
};

}  // namespace anyshape
