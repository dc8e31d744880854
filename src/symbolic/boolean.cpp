// Conditions. Every integer comparison becomes p >= 0 or p == 0, and only the latter, or a
// comparison of floats, is ever negated.
#include <algorithm>

#include "symbolic/expr.h"
#include "symbolic/polynomial.h"

namespace anyshape::sym {
namespace {

Bool condition(Kind kind, std::vector<Expr> args) {
  return Bool(intern({.kind = kind, .args = std::move(args)}));
}

Bool connect(Kind kind, const Bool& a, const Bool& b) {
  const bool decisive = kind == Kind::any;
  if (a.is(decisive) || b.is(!decisive)) return a;
  if (b.is(decisive) || a.is(!decisive)) return b;
  std::vector<Expr> parts;
  for (const Bool& side : {a, b}) {
    if (side.kind() == kind) {
      parts.insert(parts.end(), side->args.begin(), side->args.end());
    } else {
      parts.push_back(side);
    }
  }
  std::ranges::sort(parts, [](const Expr& x, const Expr& y) { return compare(x, y) < 0; });
  parts.erase(std::unique(parts.begin(), parts.end(), ExprSame()), parts.end());
  return parts.size() == 1 ? Bool(parts[0]) : condition(kind, std::move(parts));
}

}  // namespace

Bool operator>=(const Int& a, const Int& b) {
  const Int gap = a - b;
  if (gap.is_constant()) return gap->value >= 0;
  const Polynomial p(gap);
  return condition(Kind::non_negative, {p.coefficients_over(p.content()).to_int()});
}

Bool operator==(const Int& a, const Int& b) {
  const Int gap = a - b;
  if (gap.is_constant()) return gap->value == 0;
  const Polynomial p(gap);
  if (p.constant() % p.content() != 0) return false;
  const Wide scale = p.terms()[0].coefficient > 0 ? p.content() : -p.content();
  return condition(Kind::zero, {p.coefficients_over(scale).to_int()});
}

Bool operator!=(const Int& a, const Int& b) { return !(a == b); }
Bool operator<=(const Int& a, const Int& b) { return b >= a; }
Bool operator>(const Int& a, const Int& b) { return a >= b + 1; }
Bool operator<(const Int& a, const Int& b) { return b > a; }
Bool operator&&(const Bool& a, const Bool& b) { return connect(Kind::all, a, b); }
Bool operator||(const Bool& a, const Bool& b) { return connect(Kind::any, a, b); }

Bool operator!(const Bool& a) {
  switch (a.kind()) {
    case Kind::truth:
      return a.is(false);
    case Kind::negation:
      return Bool(a.arg(0));
    case Kind::non_negative:
      return Int(a.arg(0)) < 0;
    case Kind::all:
    case Kind::any: {
      const Kind dual = a.kind() == Kind::all ? Kind::any : Kind::all;
      Bool result = dual == Kind::all;
      for (const Expr& part : a->args) result = connect(dual, result, !Bool(part));
      return result;
    }
    default:
      return condition(Kind::negation, {a});
  }
}

}  // namespace anyshape::sym
