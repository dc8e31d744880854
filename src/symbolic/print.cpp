#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "symbolic/polynomial.h"
#include "symbolic/text.h"

namespace anyshape::sym {
namespace {

enum Precedence { kOr, kAnd, kCompare, kSum, kDivide, kMultiply, kAtom };

struct Text {
  std::string text;
  Precedence precedence;

  std::string within(Precedence context) const {
    return precedence < context ? "(" + text + ")" : text;
  }
};

Text print(const Expr& e);

Text infix(const Expr& a, std::string_view op, const Expr& b, Precedence precedence) {
  const auto tighter = static_cast<Precedence>(precedence == kDivide ? kAtom : precedence + 1);
  return {fmt::format("{} {} {}", print(a).within(precedence), op, print(b).within(tighter)),
          precedence};
}

Text chain(const Expr& e, std::string_view op, Precedence precedence, Precedence context) {
  return {join(
              e->args, [&](const Expr& arg) { return print(arg).within(context); }, op),
          precedence};
}

Text call(std::string_view function, const Expr& e) {
  return {fmt::format("{}({})", function, chain(e, ", ", kAtom, kOr).text), kAtom};
}

Text print_symbol(const std::string& name) {
  constexpr std::array<std::string_view, 7> kReserved{"and",   "or",  "not", "true",
                                                      "false", "inf", "nan"};
  const bool plain = Lexer::is_word(name) && std::ranges::count(kReserved, name) == 0;
  return {plain ? name : quote(name), kAtom};
}

/// Finds a - b * (a // b), which is how a remainder is held.
std::optional<Text> print_remainder(const Int& e) {
  for (const Expr& term : e->args) {
    for (const Expr& atom : term.kind() == Kind::product ? term->args : std::vector{term}) {
      if (atom.kind() != Kind::floor_div) continue;
      const Int a(atom.arg(0));
      const Int b(atom.arg(1));
      if (same(e, mod(a, b))) return infix(a, "%", b, kDivide);
    }
  }
  return std::nullopt;
}

Text print_sum(const Int& e) {
  if (std::optional<Text> remainder = print_remainder(e)) return *remainder;
  std::vector<Term> terms = Polynomial(e).terms();
  std::stable_partition(terms.begin(), terms.end(),
                        [](const Term& term) { return term.coefficient > 0; });
  std::string text;
  for (const Term& term : terms) {
    const bool negative = term.coefficient < 0;
    const bool leading_minus = negative && text.empty();
    if (leading_minus) text += "-";
    if (!leading_minus && !text.empty()) text += negative ? " - " : " + ";
    const Wide scale = magnitude(term.coefficient);
    const bool shows_scale = scale != 1 || term.atoms.empty();
    if (shows_scale) text += fmt::format("{}{}", scale, term.atoms.empty() ? "" : " * ");
    const bool alone = !shows_scale && !leading_minus && term.atoms.size() == 1;
    text += join(
        term.atoms, [&](const Expr& a) { return print(a).within(alone ? kDivide : kAtom); }, " * ");
  }
  return {text, terms.size() == 1 && terms[0].coefficient > 0 ? kMultiply : kSum};
}

/// Writes p >= 0 or p == 0 with no negative term on either side.
Text print_comparison(const Int& p, std::string_view op, std::string_view mirrored) {
  for (const int sign : {1, -1}) {
    if (p.kind() == Kind::sum && print_remainder(p * sign)) {
      return infix(p * sign, sign > 0 ? op : mirrored, Int(0), kCompare);
    }
  }
  Polynomial positive;
  const Polynomial polynomial(p);
  for (const Term& term : polynomial.terms()) {
    if (term.coefficient > 0) positive.add(term);
  }
  const Int left = positive.to_int();
  const Int right = left - p;
  return left.is_constant() ? infix(right, mirrored, left, kCompare)
                            : infix(left, op, right, kCompare);
}

Text print_real(double value) {
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return {text, text[0] == '-' ? kSum : kAtom};
}

Text print(const Expr& e) {
  // clang-format off
  switch (e.kind()) {
    case Kind::constant: return {fmt::format("{}", e->value), e->value < 0 ? kSum : kAtom};
    case Kind::symbol: return print_symbol(e->name);
    case Kind::floor_div: return infix(e.arg(0), "//", e.arg(1), kDivide);
    case Kind::min: return call("min", e);
    case Kind::max: return call("max", e);
    case Kind::select: return call("select", e);
    case Kind::truncate: return call("int", e);
    case Kind::product: return chain(e, " * ", kMultiply, kAtom);
    case Kind::sum: return print_sum(Int(e));
    case Kind::truth: return {e->value != 0 ? "true" : "false", kAtom};
    case Kind::non_negative: return print_comparison(Int(e.arg(0)), ">=", "<=");
    case Kind::zero: return print_comparison(Int(e.arg(0)), "==", "==");
    case Kind::real_less: return infix(e.arg(0), "<", e.arg(1), kCompare);
    case Kind::real_equal: return infix(e.arg(0), "==", e.arg(1), kCompare);
    case Kind::negation:
      if (e.arg(0).kind() == Kind::zero) return print_comparison(Int(e.arg(0).arg(0)), "!=", "!=");
      return call("not", e);
    case Kind::all: return chain(e, " and ", kAnd, kCompare);
    case Kind::any: return chain(e, " or ", kOr, kCompare);
    case Kind::real_constant: return print_real(decode_real(e->value));
    case Kind::to_real: return call("float", e);
    case Kind::to_float32: return call("float32", e);
    case Kind::real_add: return infix(e.arg(0), "+", e.arg(1), kSum);
    case Kind::real_sub: return infix(e.arg(0), "-", e.arg(1), kSum);
    case Kind::real_mul: return infix(e.arg(0), "*", e.arg(1), kDivide);
    case Kind::real_div: return infix(e.arg(0), "/", e.arg(1), kDivide);
    case Kind::real_sqrt: return call("sqrt", e);
    case Kind::real_floor: return call("floor", e);
    case Kind::real_ceil: return call("ceil", e);
  }
  // clang-format on
  ANYSHAPE_UNREACHABLE();
}

}  // namespace

std::string to_string(const Expr& e) { return print(e).text; }

std::string to_string(std::span<const Int> shape) {
  return "[" + join(shape, [](const Int& dim) { return to_string(dim); }) + "]";
}

}  // namespace anyshape::sym
