#pragma once

#include "ir/compose/term.h"

namespace anyshape {

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

/// log(1 + exp(x)), in a form that cannot overflow.
inline Term softplus(const Term& x) { return x(Fn::max, 0) + (-x(Fn::abs))(Fn::exp)(Fn::log1p); }
inline Term hard_sigmoid(const Term& x) { return (x + 3).clamped(0, 6) / 6; }
/// x where it is positive, and else alpha * (exp(exponent) - 1).
inline Term elu(const Term& x, const Term& alpha, const Term& exponent) {
  return where(x > 0, x, alpha * exponent(Fn::expm1));
}

}  // namespace anyshape
