#pragma once

#include <string_view>

#include "ir/builder.h"

namespace anyshape {

/// As numpy.einsum. Operands are contracted from left to right, each pair by one matmul.
Value* einsum(Builder& b, std::string_view equation, const std::vector<Value*>& operands);

}  // namespace anyshape
