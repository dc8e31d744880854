// The nested arguments and results of a module, which its graph takes and gives as flat lists.
#pragma once

#include "frontend/torch/program.h"

namespace anyshape::torch {

/// For each of the user's flat inputs, the ways that a guard may spell it, such as "L['x'][0]".
std::vector<std::vector<std::string>> input_spellings(const Program& program);

/// A name for each of the user's flat outputs, such as "logits" or "output.1".
std::vector<std::string> output_names(const Program& program);

/// The JSON that python/anyshape/_signature.py reads. `mutated` are positions among the engine's
/// inputs, whose new values follow the other outputs.
std::string make_signature(const Program& program, const std::vector<size_t>& mutated);

}  // namespace anyshape::torch
