// The text form of sizes, which reads like Python: "(time + 3) // 4", "n % 2 == 0 and n <= 512".
#pragma once

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>

#include "base/lexer.h"
#include "symbolic/expr.h"

namespace anyshape::sym {

std::string to_string(const Expr& e);
/// "[batch, 384]"
std::string to_string(std::span<const Int> shape);

/// Reads one expression and stops at the first token that cannot continue it.
Expr parse(Lexer& lexer);
Expr parse(std::string_view text);

}  // namespace anyshape::sym

template <>
struct fmt::formatter<anyshape::sym::Int> : formatter<string_view> {
  auto format(const anyshape::sym::Int& e, format_context& context) const {
    return fmt::format_to(context.out(), "{}", anyshape::sym::to_string(e));
  }
};
