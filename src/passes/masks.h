// Telling masks from the values that they are applied to.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace anyshape {

/// Finds the values that come from inputs and sizes in a few cheap steps, as masks and positions
/// do. No matmul or control flow leads to one.
class LightValues {
 public:
  bool contains(const Value* x, int depth = 0);

 private:
  std::unordered_map<const Value*, bool> known_;
};

/// Whether `x` is a view that depends on these two axes through their difference alone.
bool is_diagonal(const Value* x, int64_t first, int64_t second);

}  // namespace anyshape
