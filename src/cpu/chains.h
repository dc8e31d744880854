#pragma once

#include <optional>
#include "cpu/tile_steps.h"

namespace anyshape::cpu {

/// One step for `value` and the float32 arithmetic that only leads up to it, if there is any. That
/// is a bias, a residual and a clamp, say, or all the taps of a depthwise convolution. It rounds as
/// separate steps would. `given` is computed elsewhere.
std::optional<TileStep> make_chain_step(const Value& value, const Value* given,
                                        const KernelContext& context);

}  // namespace anyshape::cpu
