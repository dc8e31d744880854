// Branches and loops over items. The IR's own take tensors only, so sequences and optionals are
// taken apart on the way in and put together on the way out.
#pragma once

#include <set>

#include "frontend/onnx/items.h"
#include "ir/builder.h"

namespace anyshape::onnx {

/// Builds a function's results from its parameters. It may be called more than once.
using BuildItems = std::function<Items(Builder&, const Items& parameters)>;

/// As choose().
Items choose_items(Builder& b, Value* condition, const Items& operands,
                   const BuildItems& then_branch, const BuildItems& else_branch);

/// As repeat(). `appended` numbers the sequences in the state to which the body adds one last
/// element, and which it does not otherwise read. These need not be copied in each step.
Items repeat_items(Builder& b, Value* condition, const Items& state, const Items& fixed,
                   const BuildItems& body, std::set<size_t> appended = {});

}  // namespace anyshape::onnx
