// Changing a region after it has been formed.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace anyshape {

/// Takes a value of a region's body and what stands for it outside, and returns what should.
using Change = std::function<Value*(const Value* inside, Value* copy)>;

/// The operand of the region behind one of its body's inputs.
Value* operand_for(const Node& region, const Value* parameter);

/// Computes a value of the region's body outside it.
Value* copy_out(Builder& b, const Node& region, const Value* inside, const Change& change = {});

/// A new region, with `change` applied to each value. What `change` computes becomes a part of it.
Value* edit_region(Builder& b, const Node& region, const Change& change);

}  // namespace anyshape
