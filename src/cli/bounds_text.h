// The values of --dim and --shape.
#pragma once

#include <string_view>

#include "anyshape/options.h"

namespace anyshape::cli {

/// NAME=SIZE, NAME=MIN:MAX or NAME=MIN:OPT:MAX. Throws Error.
void add_dim(std::string_view text, CompileOptions& options);

/// The same for an input, with shapes such as 1x3x224x224 in place of sizes.
void add_shape(std::string_view text, CompileOptions& options);

}  // namespace anyshape::cli
