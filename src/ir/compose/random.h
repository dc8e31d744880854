// Random tensors. Each element is a hash of the seed, the stream and its position, so the work
// divides among threads like any other.
#pragma once

#include "ir/compose/term.h"

namespace anyshape {

/// float64 in (0, 1). `seed` is a uint64 scalar, and nodes that share one need different streams.
Term random_uniform(Builder& b, const Shape& shape, Value* seed, uint64_t stream);
/// float64 with a mean of 0 and a variance of 1.
Term random_normal(Builder& b, const Shape& shape, Value* seed, uint64_t stream);

}  // namespace anyshape
