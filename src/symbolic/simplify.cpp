// The rewrites that need facts.
#include <algorithm>

#include "symbolic/facts.h"

namespace anyshape::sym {

Expr Facts::simplify(const Expr& e) const {
  if (e.is_constant()) return e;
  if (const auto found = simplified_.find(e); found != simplified_.end()) return found->second;
  // Marking `e` as its own answer first ends any cycle among the rewrites.
  simplified_[e] = e;
  Expr result = map_args(e, [&](const Expr& arg) { return simplify(arg); });
  if (same(result, e)) result = simplify_node(e);
  if (!same(result, e)) result = simplify(result);
  return simplified_[e] = result;
}

Expr Facts::simplify_node(const Expr& e) const {
  if (e.is_bool()) {
    if (is_known(Bool(e))) return Bool(true);
    if (is_known(!Bool(e))) return Bool(false);
    if (e.kind() == Kind::non_negative) return simplify_inequality(Int(e.arg(0)));
    if (e.kind() == Kind::zero) return simplify_equality(Int(e.arg(0)));
    if (e.kind() == Kind::negation && e.arg(0).kind() == Kind::zero) {
      const Int p(e.arg(0).arg(0));
      if (range(p).lo == 0) return p > 0;
      if (range(p).hi == 0) return p < 0;
    }
  }
  if (!e.is_int()) return e;

  const Int value(e);
  if (const Symbol* symbol = e.kind() == Kind::symbol ? find(e) : nullptr) {
    if (symbol->value) return *symbol->value;
  }
  if (const Range bounds = range(value); bounds.is_point()) return Int(bounds.lo);
  if (Int rewritten = apply_rewrites(value); !same(rewritten, e)) return rewritten;
  if (e.kind() == Kind::floor_div) return simplify_division(value);
  if (e.kind() == Kind::min || e.kind() == Kind::max) return simplify_extremum(value);
  return e;
}

Int Facts::apply_rewrites(const Int& e) const {
  if (e.kind() == Kind::symbol) return e;
  std::optional<Polynomial> polynomial;
  for (const Facts* scope = this; scope != nullptr; scope = scope->outer_) {
    for (const Rewrite& rule : scope->rewrites_) {
      if (!polynomial) polynomial.emplace(e);
      const auto divides = [&](const Term& term) {
        return term.atoms.size() >= rule.from.atoms.size() &&
               std::ranges::any_of(term.atoms,
                                   [&](const Expr& a) { return same(a, rule.from.atoms[0]); });
      };
      if (std::ranges::none_of(polynomial->terms(), divides)) continue;
      const auto [times, rest] = polynomial->divide(Polynomial(rule.from));
      if (!times.terms().empty()) return times.to_int() * rule.to + rest.to_int();
    }
  }
  return e;
}

Int Facts::simplify_division(const Int& e) const {
  const Int a(e.arg(0));
  const Int b(e.arg(1));
  if (proves_non_negative(a) && proves_non_negative(b - 1 - a)) return 0;
  if (!b.is_constant() || b.is(0)) return e;

  // A symbol known to be m*q leaves the division when b divides m.
  const Polynomial dividend(a);
  for (const Term& term : dividend.terms()) {
    for (const Expr& atom : term.atoms) {
      const Symbol* symbol = atom.kind() == Kind::symbol ? find(atom) : nullptr;
      if (symbol == nullptr || symbol->multiple_of % b->value != 0) continue;
      const Int multiple = floor_div(Int(atom), symbol->multiple_of) * symbol->multiple_of;
      const Int part = Polynomial(term).to_int();
      return floor_div(a - part + *exact_div(part, Int(atom)) * multiple, b);
    }
  }
  return e;
}

Int Facts::simplify_extremum(const Int& e) const {
  const bool is_min = e.kind() == Kind::min;
  std::vector<Expr> kept = e->args;
  for (size_t i = kept.size(); i-- > 0;) {
    const Int candidate(kept[i]);
    const auto beats_it = [&](const Expr& other) {
      return !same(other, candidate) &&
             proves_non_negative(is_min ? candidate - Int(other) : Int(other) - candidate);
    };
    if (std::ranges::any_of(kept, beats_it)) kept.erase(kept.begin() + static_cast<ptrdiff_t>(i));
  }
  Int result(kept[0]);
  for (const Expr& other : kept)
    result = is_min ? min(result, Int(other)) : max(result, Int(other));
  return result;
}

Bool Facts::simplify_inequality(const Int& p) const {
  if (proves_non_negative(p)) return true;
  if (proves_non_negative(-p - 1)) return false;

  // Freeing a symbol from a min, max or division lets the condition narrow its range.
  const Polynomial polynomial(p);
  for (const Term& term : polynomial.terms()) {
    if (term.atoms.size() != 1 || magnitude(term.coefficient) != 1) continue;
    const Expr& atom = term.atoms[0];
    const Int rest = p - Polynomial(term).to_int();
    if (atom.kind() == (term.coefficient > 0 ? Kind::min : Kind::max)) {
      Bool each = true;
      for (const Expr& arg : atom->args) each = each && Int(arg) * term.coefficient + rest >= 0;
      return each;
    }
    if (atom.kind() == Kind::floor_div && !atom->partial && rest.is_constant()) {
      const Int a(atom.arg(0));
      const Int b(atom.arg(1));
      return term.coefficient > 0 ? a >= -rest * b : a < (rest + 1) * b;
    }
  }
  return p >= 0;
}

Bool Facts::simplify_equality(const Int& p) const {
  if (proves_non_negative(p - 1) || proves_non_negative(-p - 1)) return false;
  const bool at_least = proves_non_negative(p);
  const bool at_most = proves_non_negative(-p);
  if (at_least && at_most) return true;

  // min(n, 512) == n says no more than n <= 512.
  const auto is_extremum = [](const Expr& e) {
    return e.kind() == Kind::min || e.kind() == Kind::max;
  };
  if ((at_least || at_most) && std::ranges::any_of(p->args, is_extremum)) {
    return at_least ? p <= 0 : p >= 0;
  }
  return p == 0;
}

}  // namespace anyshape::sym
