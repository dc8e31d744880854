#pragma once

#include <filesystem>

#include "anyshape/tensor.h"
#include "frontend/torch/program.h"

namespace anyshape::torch {

using Weights = std::map<std::string, Tensor>;

/// Reads a .pt2 file. Nothing in it is unpickled. Throws Error.
std::pair<Program, Weights> read_archive(const std::filesystem::path& path);

}  // namespace anyshape::torch
