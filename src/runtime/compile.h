#pragma once

#include <filesystem>

#include "frontend/import.h"
#include "runtime/executable.h"

namespace anyshape {

/// Opens a model file. A saved engine gets a message that says what it is.
std::unique_ptr<ModelSource> open_model(const std::filesystem::path& path);

/// Throws Error for what is wrong with the options whatever the model is.
void check_options(const CompileOptions& options);

std::shared_ptr<const Executable> compile_source(ModelSource& source,
                                                 const CompileOptions& options);

}  // namespace anyshape
