// An engine file holds the optimized graphs and their weights, and nothing about any one CPU.
#pragma once

#include <filesystem>

#include "ir/model.h"

namespace anyshape {

void write_engine_file(const Model& model, const std::filesystem::path& path);

/// Checks every byte. The model's tensors share the mapped file and keep it open.
Model read_engine_file(const std::filesystem::path& path);

/// Whether the file starts as an engine file does.
bool is_engine_file(const std::filesystem::path& path);

}  // namespace anyshape
