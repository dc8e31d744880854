// Turns an assumed condition into ranges, bounds and rewrites.
#include <algorithm>

#include "symbolic/facts.h"

namespace anyshape::sym {
namespace {

bool mentions(const Expr& e, const Expr& part) {
  return same(e, part) ||
         std::ranges::any_of(e->args, [&](const Expr& arg) { return mentions(arg, part); });
}

bool is_lone_symbol(const Term& term) {
  return term.atoms.size() == 1 && term.atoms[0].kind() == Kind::symbol;
}

Int to_int(const Term& term) { return Polynomial(term).to_int(); }

}  // namespace

void Facts::assume(const Bool& condition) {
  learn(condition, stage(condition));
  // Simplifying may have kept a weaker form, and a check that is repeated should be recognised.
  if (const Bool left = simplify(condition);
      !left.is_constant() && stage(left) == stage(condition)) {
    known_[left] = true;
    forget_answers();
  }
}

void Facts::learn(const Bool& fact, int checked_in) {
  const Bool condition = simplify(fact);
  if (stage(condition) < checked_in) return;
  if (condition.kind() == Kind::all) {
    for (const Expr& part : condition->args) learn(Bool(part), checked_in);
  } else if (condition.kind() == Kind::non_negative) {
    learn_non_negative(Int(condition.arg(0)));
  } else if (condition.kind() == Kind::zero) {
    learn_zero(Int(condition.arg(0)));
  } else if (!condition.is_constant()) {
    known_[condition] = true;
  }
  forget_answers();
}

void Facts::learn_non_negative(const Int& p) {
  const Polynomial polynomial(p);
  for (const Term& term : polynomial.terms()) {
    if (!is_lone_symbol(term) || magnitude(term.coefficient) != 1) continue;
    const Expr& symbol = term.atoms[0];
    const Int bound = (to_int(term) - p) * term.coefficient;
    if (!bound.is_constant() && recency(bound) >= recency(symbol)) continue;
    const Range limits = range(bound);
    Symbol& entry = edit(symbol);
    const bool is_lower = term.coefficient > 0;
    entry.range =
        intersect(entry.range, is_lower ? Range{.lo = limits.lo} : Range{.hi = limits.hi});
    if (!bound.is_constant()) (is_lower ? entry.lower : entry.upper).push_back(bound);
    if (entry.range.is_point()) relearn();
    return;
  }
  non_negative_.push_back(p);
}

bool Facts::solve_for_symbol(const Int& p) {
  // Prefer total = a + b to b = total - a, whose sign is not plain. Then prefer a later symbol.
  std::optional<std::pair<Int, Int>> best;
  std::pair<bool, std::pair<int, int>> best_score;
  const Polynomial polynomial(p);
  for (const Term& term : polynomial.terms()) {
    if (!is_lone_symbol(term) || magnitude(term.coefficient) != 1) continue;
    const Int symbol(term.atoms[0]);
    const Int value = symbol - p * term.coefficient;
    if (mentions(value, symbol) || stage(value) > stage(symbol)) continue;
    // An input's size is better kept than replaced by a formula in sizes derived from the inputs.
    const bool is_formula = std::ranges::any_of(polynomial.terms(), [](const Term& other) {
      return std::ranges::any_of(other.atoms, [](const Expr& e) { return !e->args.empty(); });
    });
    if (is_formula && recency(value) > recency(symbol)) continue;
    const std::pair score(range(value).lo >= 0, recency(symbol));
    if (!best || score > best_score) {
      best = {symbol, value};
      best_score = score;
    }
  }
  if (!best) return false;

  const Int& value = best->second;
  const Symbol old = edit(best->first);
  edit(best->first).value = value;
  relearn();
  if (old.range.lo > INT64_MIN) learn(value >= old.range.lo, old.stage);
  if (old.range.hi < INT64_MAX) learn(value <= old.range.hi, old.stage);
  if (old.multiple_of > 1) learn(mod(value, old.multiple_of) == 0, old.stage);
  for (const Int& bound : old.lower) learn(value >= bound, old.stage);
  for (const Int& bound : old.upper) learn(value <= bound, old.stage);
  return true;
}

void Facts::learn_zero(const Int& p) {
  if (solve_for_symbol(p)) return;
  const Polynomial polynomial(p);
  const Term& largest = *std::ranges::max_element(polynomial.terms(), {}, [&](const Term& term) {
    const Int monomial = to_int({1, term.atoms});
    return std::tuple(stage(monomial), monomial->size, recency(monomial));
  });
  const Int to = to_int(largest) - p;
  rewrites_.push_back({largest, to});

  const Expr& atom = largest.atoms[0];
  if (atom.kind() == Kind::floor_div && atom.arg(0).kind() == Kind::symbol && !atom->partial &&
      same(mod(Int(atom.arg(0)), Int(atom.arg(1))) == 0, p == 0)) {
    Wide& multiple = edit(atom.arg(0)).multiple_of;
    multiple = std::max(multiple, atom.arg(1)->value);
  }
}

// Restates the facts that mention a symbol which has just been replaced.
void Facts::relearn() {
  const auto is_stale = [&](const Expr& e) {
    return std::ranges::any_of(symbols_of(e), [&](const Int& symbol) {
      const Symbol* entry = find(symbol);
      return entry != nullptr && (entry->value || entry->range.is_point());
    });
  };
  std::vector<Bool> stale;
  const auto retire = [&](const Bool& fact) {
    if (!is_stale(fact)) return false;
    stale.push_back(fact);
    return true;
  };
  std::erase_if(rewrites_,
                [&](const Rewrite& rule) { return retire(to_int(rule.from) == rule.to); });
  std::erase_if(non_negative_, [&](const Int& p) { return retire(p >= 0); });
  std::erase_if(known_, [&](const auto& entry) { return retire(Bool(entry.first)); });
  for (auto& entry : symbols_) {
    const Int symbol(entry.first);
    if (entry.second.value) continue;
    std::erase_if(entry.second.lower, [&](const Int& bound) { return retire(symbol >= bound); });
    std::erase_if(entry.second.upper, [&](const Int& bound) { return retire(symbol <= bound); });
  }
  // Hash tables gave them in no fixed order, and a saved engine must reload to the same facts.
  std::ranges::sort(stale, [](const Expr& a, const Expr& b) { return compare(a, b) < 0; });
  forget_answers();
  for (const Bool& fact : stale) learn(fact, stage(fact));
}

}  // namespace anyshape::sym
