#pragma once

#include <set>

#include "frontend/import.h"
#include "frontend/torch/archive.h"
#include "frontend/torch/guards.h"

namespace anyshape::torch {

/// A PyTorch program: a whole exported one, or a part of a graph whose caller checks its guards.
class Source final : public ModelSource {
 public:
  explicit Source(const std::filesystem::path& path) : Source(read_archive(path)) {}
  /// Borrowed weights must outlive this object.
  explicit Source(std::pair<Program, Weights> contents);

  Model import(const CompileOptions& options) override;

 private:
  /// Positions among the graph's inputs.
  using Inputs = std::set<size_t>;

  bool is_whole() const { return !program_.argument_tree.empty(); }
  const Tensor& weight(size_t input) const;
  std::vector<ModelInput> describe_inputs(const Inputs& written) const;
  /// Returns the outputs, and adds the inputs that the program writes to. If it adds any, the
  /// outputs are not complete.
  std::vector<Value*> convert(Builder& b, const std::vector<Value*>& values, Inputs& written) const;

  Program program_;
  Weights weights_;
  std::vector<UserInput> user_inputs_;
};

}  // namespace anyshape::torch
