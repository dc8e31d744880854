// Ranges, and the search for a proof that an integer is not negative.
#include <algorithm>

#include "base/error.h"
#include "symbolic/facts.h"

namespace anyshape::sym {
namespace {

// Subgoals that one proof may try before the answer is "unknown".
constexpr int kSearchBudget = 48;

/// Bounds a float, or returns nothing where it may be NaN. Each step rounds monotonically.
std::optional<std::pair<double, double>> real_range(const Expr& e, const Facts& facts) {
  if (e.kind() == Kind::real_constant) {
    const double value = decode_real(e->value);
    return value >= 0 ? std::optional(std::pair(value, value)) : std::nullopt;
  }
  if (e.kind() == Kind::to_real) {
    const Range range = facts.range(Int(e.arg(0)));
    if (range.lo < 0 || !range.has_hi()) return std::nullopt;
    return std::pair(static_cast<double>(range.lo), static_cast<double>(range.hi));
  }
  const auto a = real_range(e->args.front(), facts);
  auto b = e->args.size() == 1 ? a : real_range(e.arg(1), facts);
  if (!a || !b) return std::nullopt;
  if (e.kind() == Kind::real_sub || e.kind() == Kind::real_div) std::swap(b->first, b->second);
  const auto at = [&](double x, double y) {
    return decode_real(apply(e.kind(), encode_real(x), encode_real(y)));
  };
  const std::pair result(at(a->first, b->first), at(a->second, b->second));
  const bool is_sound = result.first >= 0 && result.second >= result.first && result.second < 1e30;
  return is_sound ? std::optional(result) : std::nullopt;
}

}  // namespace

Range Facts::range(const Int& e) const {
  if (e.is_constant()) return Range::exactly(e->value);
  if (const auto found = ranges_.find(e); found != ranges_.end()) return found->second;
  return ranges_[e] = compute_range(e);
}

Range Facts::compute_range(const Int& e) const {
  const auto arg = [&](size_t i) { return range(Int(e.arg(i))); };
  const auto fold = [&](auto combine) {
    Range result = arg(0);
    for (size_t i = 1; i < e->args.size(); ++i) result = combine(result, arg(i));
    return result;
  };
  switch (e.kind()) {
    case Kind::symbol:
      return find(e) != nullptr ? find(e)->range : Range::int64();
    case Kind::sum: {
      Range total = Range::exactly(e->value);
      for (size_t i = 0; i < e->args.size(); ++i) {
        total = total + Range::exactly(e->coefficients[i]) * arg(i);
      }
      return total;
    }
    case Kind::product:
      return fold(std::multiplies());
    case Kind::floor_div:
      return floor_div(arg(0), arg(1));
    case Kind::min:
      return fold([](Range a, Range b) {
        return Range{std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
      });
    case Kind::max:
      return fold([](Range a, Range b) {
        return Range{std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
      });
    case Kind::select:
      return hull(arg(1), arg(2));
    case Kind::truncate: {
      const auto bounds = real_range(e.arg(0), *this);
      if (!bounds) return {};
      return {static_cast<Wide>(bounds->first), static_cast<Wide>(bounds->second)};
    }
    default:
      ANYSHAPE_UNREACHABLE();
  }
}

bool Facts::is_known(const Bool& condition) const {
  return known_.contains(condition) || (outer_ != nullptr && outer_->is_known(condition));
}

bool Facts::proves_non_negative(const Int& p) const {
  int budget = kSearchBudget;
  try {
    return search(p, budget);
  } catch (const Error&) {
    return false;  // A subgoal outgrew 128 bits, which proves nothing.
  }
}

bool Facts::search(const Int& p, int& budget) const {
  const Range bounds = range(p);
  if (bounds.lo >= 0) return true;
  if (bounds.hi < 0 || --budget < 0) return false;

  // The atom to remove first is the one that the others cannot depend on.
  std::optional<Expr> atom;
  const auto rank = [&](const Expr& e) { return std::pair(recency(e), e->size); };
  const Polynomial polynomial(p);
  for (const Term& term : polynomial.terms()) {
    for (const Expr& candidate : term.atoms) {
      if (!atom || rank(candidate) > rank(*atom)) atom = candidate;
    }
  }
  if (!atom) return false;

  for (const Facts* scope = this; scope != nullptr; scope = scope->outer_) {
    for (const Int& fact : scope->non_negative_) {
      if (recency(fact) == recency(*atom) && range(p - fact).lo >= 0) return true;
    }
  }
  const std::optional<Linear> linear = as_linear(p, *atom);
  return linear && eliminate(*atom, *linear, budget);
}

bool Facts::eliminate(const Expr& atom, const Linear& p, int& budget) const {
  const auto holds_at = [&](const Expr& value) {
    return search(p.slope * Int(value) + p.rest, budget);
  };
  if (atom.kind() == Kind::select) return holds_at(atom.arg(1)) && holds_at(atom.arg(2));

  const bool rises = search(p.slope, budget);
  const bool falls = !rises && search(-p.slope, budget);
  if (atom.kind() == Kind::min || atom.kind() == Kind::max) {
    // The atom equals one of its operands, and is bounded on one side by each of them.
    const bool any_will_do = atom.kind() == Kind::min ? falls : rises;
    return any_will_do ? std::ranges::any_of(atom->args, holds_at)
                       : std::ranges::all_of(atom->args, holds_at);
  }
  if (!rises && !falls) return false;

  if (atom.kind() == Kind::floor_div && search(Int(atom.arg(1)), budget)) {
    // With q = a // b and b > 0, the multiple b*q lies in (a - b, a].
    const Int a(atom.arg(0));
    const Int b(atom.arg(1));
    const Int multiple = rises ? a - b + 1 : a;
    const std::optional<Int> factor = exact_div(p.slope, b);
    const Int goal = factor ? *factor * multiple + p.rest : p.slope * multiple + b * p.rest + b - 1;
    if (search(goal, budget)) return true;
    // A quotient is no larger than a dividend that is not negative.
    if (falls && search(a, budget) && holds_at(a)) return true;
  }
  if (const Symbol* symbol = atom.kind() == Kind::symbol ? find(atom) : nullptr) {
    if (std::ranges::any_of(rises ? symbol->lower : symbol->upper, holds_at)) return true;
  }
  const Range bounds = range(Int(atom));
  return rises ? bounds.has_lo() && holds_at(Int(bounds.lo))
               : bounds.has_hi() && holds_at(Int(bounds.hi));
}

}  // namespace anyshape::sym
