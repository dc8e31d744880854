// Factors for a left side, which the weights undo.
//
// Rounding errs by the product of the norms of both sides. Where a few positions of the input are
// far larger than the rest, as in language models, moving some of that into the weights lowers it.
#pragma once

#include "quantize/layers.h"

namespace anyshape {

/// For layers that share their left side. `range` may be null. No factor is larger than 1 / 64, so
/// that a rotation cannot overflow.
std::vector<float> find_smoothing(std::span<const Layer> layers, const InputRange* range);

/// One factor for each position of windowed(), which brings what calibration saw into [-most,
/// most].
std::vector<float> find_fixed_factors(const Layer& layer, const InputRange& range, float most);

}  // namespace anyshape
