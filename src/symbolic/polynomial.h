#pragma once

#include <optional>
#include <vector>

#include "symbolic/expr.h"

namespace anyshape::sym {

/// A coefficient times atoms, which are the integers that are not sums, products or constants.
struct Term {
  Wide coefficient = 0;
  std::vector<Expr> atoms = {};  // In the order of compare(), with repeats for powers.
};

/// The normal form of an integer, opened up for editing.
class Polynomial {
 public:
  Polynomial() = default;
  explicit Polynomial(const Int& e);
  explicit Polynomial(Term term) { add(std::move(term)); }

  Int to_int() const;

  /// Highest degree first, so the constant comes last. No coefficient is 0.
  const std::vector<Term>& terms() const { return terms_; }
  Wide constant() const;
  /// The greatest common divisor of the coefficients other than the constant.
  Wide content() const;

  void add(Term term);
  void add(const Polynomial& other, Wide scale);
  Polynomial operator*(const Polynomial& other) const;

  /// Each coefficient divided by `divisor`, rounded down.
  Polynomial coefficients_over(Wide divisor) const;

  struct Division;
  /// Long division: *this == quotient * divisor + remainder.
  Division divide(const Polynomial& divisor) const;

 private:
  std::vector<Term> terms_;
};

struct Polynomial::Division {
  Polynomial quotient;
  Polynomial remainder;
};

/// slope * atom + rest, where neither part has the atom as a factor.
struct Linear {
  Int slope;
  Int rest;
};

/// Nothing if `e` has a higher power of the atom.
std::optional<Linear> as_linear(const Int& e, const Expr& atom);

/// a / b, if the polynomials divide with nothing left.
std::optional<Int> exact_div(const Int& a, const Int& b);

}  // namespace anyshape::sym
