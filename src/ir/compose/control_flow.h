#pragma once

#include <set>

#include "ir/builder.h"

namespace anyshape {

/// Builds a function's results from its parameters. It may be called more than once.
using BuildFunction =
    std::function<std::vector<Value*>(Builder&, const std::vector<Value*>& parameters)>;

/// The results of one of two functions of the operands. Sizes on which they differ are new symbols.
/// If their ranks differ, or the lengths of lists that may be shapes, the graph forks.
std::vector<Value*> choose(Builder& b, Value* condition, const std::vector<Value*>& operands,
                           const BuildFunction& then_branch, const BuildFunction& else_branch);

/// The last state. While the condition holds, `body` maps (state..., fixed...) to the next
/// (condition, state...). Sizes of the state that it changes are new symbols. Any further results
/// of the body are collected from all steps, and follow the state with a new first axis.
std::vector<Value*> repeat(Builder& b, Value* condition, const std::vector<Value*>& state,
                           const std::vector<Value*>& fixed, const BuildFunction& body);

/// For a caller that learns what its state must be only by building the body.
struct LoopHints {
  std::set<size_t> resized;        // Values of the state whose sizes all vary.
  std::function<bool()> is_stale;  // Asked after each build of the body.
};

/// As repeat(), but adds no loop and gives nothing once the state is stale.
std::optional<std::vector<Value*>> try_repeat(Builder& b, Value* condition,
                                              const std::vector<Value*>& state,
                                              const std::vector<Value*>& fixed,
                                              const BuildFunction& body, const LoopHints& hints);

}  // namespace anyshape
