// What an exported program asks of the sizes of its inputs. The trace is only known to be right
// where that holds, because it may record the user's own `if`.
#pragma once

#include "anyshape/options.h"
#include "frontend/torch/program.h"
#include "ir/builder.h"
#include "ir/model.h"

namespace anyshape::torch {

/// One of the user's inputs that is a tensor or a symbolic number.
struct UserInput {
  std::string name;
  size_t position;  // Among all of the user's flat inputs, constants included.
  const Recorded* recorded;
};

/// Makes each call check the ranges, the relations between dims, and the guards. `values` are those
/// of `inputs`.
void require_guards(Builder& b, const Program& program, const std::vector<UserInput>& inputs,
                    const std::vector<Value*>& values);

/// Throws Error for bounds that reach outside the program's ranges, or disagree about one symbol.
void check_bounds(const Program& program, const std::vector<UserInput>& inputs,
                  const std::vector<ModelInput>& described, const CompileOptions& options);

}  // namespace anyshape::torch
