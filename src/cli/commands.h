// What each subcommand does. Each returns the exit code, or throws Error.
#pragma once

#include <filesystem>

#include "cli/sampler.h"

namespace anyshape::cli {

struct Arguments {
  std::filesystem::path model;  // Or a saved engine.
  std::filesystem::path output;
  CompileOptions options;
  std::vector<std::string> inputs;  // Each NAME=FILE.
  std::vector<std::filesystem::path> calibration;
  bool graph = false;
  bool profile = false;
  std::filesystem::path trace;
  uint64_t seed = 0;
  int samples = 10;
  double tolerance = 1e-4;
  double seconds = 2;
};

/// Throws Error if writing `output` would replace `source`.
void protect(const std::filesystem::path& source, const std::filesystem::path& output);
/// Compiles the model, or loads it if it is a saved engine.
std::shared_ptr<const Executable> open_executable(const Arguments& arguments);
Feed read_inputs(const Engine& engine, const Arguments& arguments);

int compile_command(const Arguments& arguments);
int run_command(const Arguments& arguments);
int inspect_command(const Arguments& arguments);
int verify_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);

}  // namespace anyshape::cli
