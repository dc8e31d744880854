#pragma once

#include "runtime/executable.h"

namespace anyshape {

/// The inputs and outputs, and for each plan its assumptions, checks, kernels and memory.
std::string make_report(const Executable& executable);

}  // namespace anyshape
