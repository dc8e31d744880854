// NumPy's files. bfloat16 is written as two opaque bytes, as NumPy itself does. The narrow
// types are refused, because a file cannot say which of them it holds.
#pragma once

#include <filesystem>
#include <span>

#include "anyshape/engine.h"

namespace anyshape::cli {

/// Takes either byte order, and C or Fortran layout.
Tensor read_npy(const std::filesystem::path& path);

/// By the names that numpy.savez was given.
std::map<std::string, Tensor> read_npz(const std::filesystem::path& path);

/// Replaces the file whole, or not at all.
void write_npz(const std::filesystem::path& path, std::span<const TensorInfo> names,
               std::span<const Tensor> tensors);

}  // namespace anyshape::cli
