// The two notations that PyTorch records sizes in. Both parsers throw Error.
#pragma once

#include <string_view>

#include "symbolic/expr.h"

namespace anyshape::torch {

/// A polynomial in sympy's srepr form, such as "Mul(Integer(2), Symbol('s0', integer=True))".
sym::Int parse_srepr(std::string_view text);

/// A Python expression in which each name is a symbol.
sym::Expr parse_python(std::string_view text);

}  // namespace anyshape::torch
