#include "symbolic/polynomial.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"

namespace anyshape::sym {
namespace {

constexpr size_t kMaxTerms = 2000;

bool comes_before(const Expr& a, const Expr& b) { return compare(a, b) < 0; }

// Graded lexicographic order. Multiplication preserves it, so long division ends.
bool leads(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, comes_before);
}

Wide checked(Kind kind, Wide a, Wide b) {
  const Wide result = apply(kind, a, b);
  if (result == kUndefined) fail("A size does not fit in 128 bits.");
  return result;
}

std::vector<Expr> atoms_of(const Expr& monomial) {
  return monomial.kind() == Kind::product ? monomial->args : std::vector{monomial};
}

std::optional<Term> divide_terms(const Term& a, const Term& b) {
  if (a.coefficient % b.coefficient != 0 ||
      !std::ranges::includes(a.atoms, b.atoms, comes_before)) {
    return std::nullopt;
  }
  Term quotient{a.coefficient / b.coefficient};
  std::ranges::set_difference(a.atoms, b.atoms, std::back_inserter(quotient.atoms), comes_before);
  return quotient;
}

}  // namespace

Polynomial::Polynomial(const Int& e) {
  if (e.kind() == Kind::sum) {
    terms_.reserve(e->args.size() + 1);
    for (size_t i = 0; i < e->args.size(); ++i) {
      terms_.push_back({e->coefficients[i], atoms_of(e.arg(i))});
    }
  } else if (e.kind() != Kind::constant) {
    terms_.push_back({1, atoms_of(e)});
  }
  if (e->value != 0) terms_.push_back({e->value});
}

Int Polynomial::to_int() const {
  Node sum{.kind = Kind::sum, .value = constant()};
  for (const Term& term : terms_) {
    if (term.atoms.empty()) continue;
    sum.coefficients.push_back(term.coefficient);
    sum.args.push_back(term.atoms.size() == 1
                           ? term.atoms[0]
                           : intern({.kind = Kind::product, .args = term.atoms}));
  }
  if (sum.args.empty()) return sum.value;
  if (terms_.size() == 1 && sum.coefficients[0] == 1) return Int(sum.args[0]);
  return Int(intern(std::move(sum)));
}

Wide Polynomial::constant() const {
  return !terms_.empty() && terms_.back().atoms.empty() ? terms_.back().coefficient : 0;
}

Wide Polynomial::content() const {
  Wide result = 0;
  for (const Term& term : terms_) {
    if (!term.atoms.empty()) result = gcd(result, term.coefficient);
  }
  return result;
}

void Polynomial::add(Term term) {
  if (term.coefficient == 0) return;
  const auto place = std::ranges::lower_bound(terms_, term, leads);
  if (place == terms_.end() || leads(term, *place)) {
    if (terms_.size() == kMaxTerms) fail("A size expression has more than {} terms.", kMaxTerms);
    terms_.insert(place, std::move(term));
    return;
  }
  place->coefficient = checked(Kind::sum, place->coefficient, term.coefficient);
  if (place->coefficient == 0) terms_.erase(place);
}

void Polynomial::add(const Polynomial& other, Wide scale) {
  for (const Term& term : other.terms_) {
    add({checked(Kind::product, term.coefficient, scale), term.atoms});
  }
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial result;
  for (const Term& a : terms_) {
    for (const Term& b : other.terms_) {
      Term term{checked(Kind::product, a.coefficient, b.coefficient)};
      std::ranges::merge(a.atoms, b.atoms, std::back_inserter(term.atoms), comes_before);
      result.add(std::move(term));
    }
  }
  return result;
}

Polynomial Polynomial::coefficients_over(Wide divisor) const {
  Polynomial result;
  for (const Term& term : terms_) {
    result.add({checked(Kind::floor_div, term.coefficient, divisor), term.atoms});
  }
  return result;
}

Polynomial::Division Polynomial::divide(const Polynomial& divisor) const {
  if (divisor.terms_.empty()) return {{}, *this};
  Division result;
  Polynomial left = *this;
  while (!left.terms_.empty()) {
    if (const auto part = divide_terms(left.terms_[0], divisor.terms_[0])) {
      result.quotient.add(*part);
      left.add(divisor * Polynomial(*part), -1);
    } else {
      result.remainder.add(std::move(left.terms_[0]));
      left.terms_.erase(left.terms_.begin());
    }
  }
  return result;
}

std::optional<Linear> as_linear(const Int& e, const Expr& atom) {
  const Polynomial divisor{Int(atom)};
  const Polynomial::Division parts = Polynomial(e).divide(divisor);
  if (!parts.quotient.divide(divisor).quotient.terms().empty()) return std::nullopt;
  return Linear{parts.quotient.to_int(), parts.remainder.to_int()};
}

std::optional<Int> exact_div(const Int& a, const Int& b) {
  const Polynomial::Division parts = Polynomial(a).divide(Polynomial(b));
  if (b.is(0) || !parts.remainder.terms().empty()) return std::nullopt;
  return parts.quotient.to_int();
}

}  // namespace anyshape::sym
