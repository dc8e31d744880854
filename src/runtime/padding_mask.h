#pragma once

#include <string>

#include "ir/model.h"

namespace anyshape {

/// Makes each output with a row for each token 0 where this input is 0. Throws Error if the input
/// is no [batch, length] mask.
void apply_padding_mask(Model& model, const std::string& name);

}  // namespace anyshape
