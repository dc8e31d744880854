// The reference evaluator: one node at a time, with no fusion, threads or vector code. It defines
// what a graph means, folds constants, and is what `verify` compares an engine with.
#pragma once

#include "ir/graph.h"

namespace anyshape {

/// Binds the symbols, applies the size rules and runs the nodes. Throws Error on a bad call.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs);

std::vector<Tensor> evaluate_subgraph(const Graph& graph, const std::vector<Tensor>& inputs,
                                      sym::ExprMap<sym::Wide>& symbols);

/// The elements of a value that depends on no input and no size, however large it is. They may be
/// unaligned, if the value is a constant itself.
std::optional<Tensor> evaluate_constant(const Value* x);

}  // namespace anyshape
