#pragma once

#include <filesystem>

#include "frontend/onnx/import.h"
#include "runtime/executable.h"

namespace anyshape {

/// Opens a model file. A saved engine gets a message that says what it is.
onnx::Source open_model(const std::filesystem::path& path);

std::shared_ptr<const Executable> compile_source(onnx::Source& source,
                                                 const CompileOptions& options);

}  // namespace anyshape
