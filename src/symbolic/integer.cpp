// Integer operations, with the rewrites that hold whatever the symbols' values are.
#include <algorithm>

#include "symbolic/expr.h"
#include "symbolic/polynomial.h"

namespace anyshape::sym {
namespace {

Int atom(Kind kind, std::vector<Expr> args) {
  return Int(intern({.kind = kind, .args = std::move(args)}));
}

Int add_scaled(const Int& a, const Int& b, Wide scale) {
  if (b.is(0)) return a;
  if (a.is_constant() && b.is_constant()) return apply(Kind::sum, a->value, b->value * scale);
  Polynomial total(a);
  total.add(Polynomial(b), scale);
  return total.to_int();
}

Int divide_by_positive(const Int& a, Wide divisor) {
  auto [whole, part] = Polynomial(a).divide(Polynomial(Int(divisor)));
  const Wide carried = apply(Kind::floor_div, part.constant(), divisor);
  whole.add({carried});
  part.add(Polynomial(Int(carried)), -divisor);
  if (part.content() == 0) return whole.to_int();

  // (g*x + c) // (g*d) == (x + c // g) // d
  if (const Wide common = gcd(part.content(), divisor); common > 1) {
    return whole.to_int() + floor_div(part.coefficients_over(common).to_int(), divisor / common);
  }
  // (x // c + y) // d == (x + c*y) // (c*d), which keeps a chain of strides at one division.
  for (const Term& term : part.terms()) {
    if (term.coefficient != 1 || term.atoms.size() != 1) continue;
    const Expr& inner = term.atoms[0];
    if (inner.kind() != Kind::floor_div || inner->partial) continue;
    const Int step(inner.arg(1));
    const Int others = part.to_int() - Int(inner);
    return whole.to_int() + floor_div(Int(inner.arg(0)) + step * others, step * divisor);
  }
  return whole.to_int() + atom(Kind::floor_div, {part.to_int(), Int(divisor)});
}

Int divide_by_symbolic(const Int& a, const Int& b) {
  const Polynomial dividend(a);
  const Polynomial divisor(b);
  const auto [whole, part] = dividend.divide(divisor);
  if (part.terms().size() < dividend.terms().size()) {
    return whole.to_int() + floor_div(part.to_int(), b);
  }
  // Where the quotient is defined, no factor of the divisor is 0, so shared factors cancel.
  std::vector<Expr> factors = divisor.terms()[0].atoms;
  factors.push_back(Int(gcd(gcd(dividend.content(), dividend.constant()),
                            gcd(divisor.content(), divisor.constant()))));
  for (const Expr& factor : factors) {
    if (Int(factor).is(1)) continue;
    const std::optional<Int> top = exact_div(a, Int(factor));
    const std::optional<Int> bottom = exact_div(b, Int(factor));
    if (top && bottom) return floor_div(*top, *bottom);
  }
  return atom(Kind::floor_div, {a, b});
}

Int extremum(Kind kind, const Int& a, const Int& b) {
  std::vector<Expr> kept;
  const auto include = [&](const Expr& candidate) {
    for (Expr& other : kept) {
      const Int gap = Int(candidate) - Int(other);
      if (!gap.is_constant()) continue;
      if ((gap->value < 0) == (kind == Kind::min)) other = candidate;
      return;
    }
    kept.push_back(candidate);
  };
  for (const Int& side : {a, b}) {
    if (side.kind() == kind) {
      std::ranges::for_each(side->args, include);
    } else {
      include(side);
    }
  }
  if (kept.size() == 1) return Int(kept[0]);
  std::ranges::sort(kept, [](const Expr& x, const Expr& y) { return compare(x, y) > 0; });
  return atom(kind, std::move(kept));
}

}  // namespace

Int operator+(const Int& a, const Int& b) { return a.is(0) ? b : add_scaled(a, b, 1); }
Int operator-(const Int& a, const Int& b) { return same(a, b) ? Int(0) : add_scaled(a, b, -1); }
Int operator-(const Int& a) { return add_scaled(0, a, -1); }

Int operator*(const Int& a, const Int& b) {
  if (a.is(1) || b.is(0)) return b;
  if (b.is(1) || a.is(0)) return a;
  if (a.is_constant() && b.is_constant()) return apply(Kind::product, a->value, b->value);
  return (Polynomial(a) * Polynomial(b)).to_int();
}

Int product(std::span<const Int> factors) {
  Int result = 1;
  for (const Int& factor : factors) result = result * factor;
  return result;
}

Int floor_div(const Int& a, const Int& b) {
  if (b.is(1) || a.is(0)) return a;
  if (b.is(0)) return atom(Kind::floor_div, {a, b});
  if (!b.is_constant()) return divide_by_symbolic(a, b);
  return b->value > 0 ? divide_by_positive(a, b->value) : divide_by_positive(-a, -b->value);
}

Int ceil_div(const Int& a, const Int& b) {
  if (b.is_constant() && b->value > 0) return floor_div(a + b - 1, b);
  return -floor_div(-a, b);
}

Int trunc_div(const Int& a, const Int& b) {
  return select((a >= 0 && b >= 0) || (a <= 0 && b <= 0), floor_div(a, b), ceil_div(a, b));
}

Int mod(const Int& a, const Int& b) { return a - b * floor_div(a, b); }
Int min(const Int& a, const Int& b) { return extremum(Kind::min, a, b); }
Int max(const Int& a, const Int& b) { return extremum(Kind::max, a, b); }

Int select(const Bool& condition, const Int& a, const Int& b) {
  if (condition.is(true) || same(a, b)) return a;
  if (condition.is(false)) return b;
  if (condition.kind() == Kind::negation) return select(!condition, b, a);
  // Where p == 0, two branches that differ by a multiple of p agree.
  if (condition.kind() == Kind::zero && !b->partial && exact_div(a - b, Int(condition.arg(0)))) {
    return b;
  }
  return atom(Kind::select, {condition, a, b});
}

}  // namespace anyshape::sym
