#pragma once

#include "anyshape/options.h"
#include "ir/model.h"
#include "passes/constant_pool.h"

namespace anyshape {

/// Quantizes a prepared model as the options ask, and writes what was done into its notes.
void apply_precision(Model& model, const CompileOptions& options, ConstantPool& pool);

}  // namespace anyshape
