#include "frontend/torch/expressions.h"

#include <algorithm>

#include "base/lexer.h"
#include "symbolic/text.h"

namespace anyshape::torch {
namespace {

using sym::Bool;
using sym::Expr;
using sym::Int;
using sym::Kind;

Int read_srepr(Lexer& lexer) {
  const Lexer::Nesting nesting(lexer);
  const std::string_view head = lexer.take();
  lexer.expect("(");
  Int result = head == "Mul" ? 1 : 0;
  if (head == "Add" || head == "Mul") {
    lexer.list(")", [&] {
      result = head == "Mul" ? result * read_srepr(lexer) : result + read_srepr(lexer);
    });
    return result;
  }
  if (head != "Symbol" && head != "Integer") lexer.fail("expected a polynomial");
  result = head == "Symbol" ? sym::symbol(lexer.name()) : Int(sym::parse(lexer));
  while (!lexer.accept(")")) {
    if (lexer.take().empty()) lexer.fail("expected \")\"");
  }
  return result;
}

Int integer(const Expr& e) { return e.is_bool() ? select(Bool(e), 1, 0) : Int(e); }
Bool truth(const Expr& e) { return e.is_bool() ? Bool(e) : Int(e) != 0; }
Expr real(const Expr& e) { return e.is_real() ? e : sym::real_step(Kind::to_real, {integer(e)}); }
Expr real_step(Kind kind, const Expr& a, const Expr& b) {
  return sym::real_step(kind, {real(a), real(b)});
}

Bool less(const Expr& a, const Expr& b) {
  return a.is_real() || b.is_real() ? Bool(real_step(Kind::real_less, a, b))
                                    : integer(a) < integer(b);
}
Bool equal(const Expr& a, const Expr& b) {
  return a.is_real() || b.is_real() ? Bool(real_step(Kind::real_equal, a, b))
                                    : integer(a) == integer(b);
}

class PythonParser {
 public:
  explicit PythonParser(Lexer& lexer) : lexer_(lexer) {}

  Expr conditional() {
    Expr a = disjunction();
    if (!lexer_.accept("if")) return a;
    const Bool condition = truth(disjunction());
    lexer_.expect("else");
    const Lexer::Nesting nesting(lexer_);
    return select(condition, integer(a), integer(conditional()));
  }

 private:
  Expr disjunction() {
    Expr a = conjunction();
    while (lexer_.accept("or")) a = truth(a) || truth(conjunction());
    return a;
  }

  Expr conjunction() {
    Expr a = comparison();
    while (lexer_.accept("and")) a = truth(a) && truth(comparison());
    return a;
  }

  Expr comparison() {
    const Lexer::Nesting nesting(lexer_);
    if (lexer_.accept("not")) return !truth(comparison());
    Expr a = sum();
    const std::string_view op = lexer_.peek();
    if (op != "==" && op != "!=" && !op.starts_with('<') && !op.starts_with('>')) return a;
    lexer_.take();
    const Expr b = sum();
    if (op == "==" || op == "!=") return op == "==" ? equal(a, b) : !equal(a, b);
    Bool strictly = op[0] == '<' ? less(a, b) : less(b, a);
    if (op.size() == 1) return strictly;
    return a.is_real() || b.is_real() ? strictly || equal(a, b)
                                      : !(op[0] == '<' ? less(b, a) : less(a, b));
  }

  Expr sum() {
    Expr a = term();
    while (lexer_.peek() == "+" || lexer_.peek() == "-") {
      const bool adds = lexer_.take() == "+";
      const Expr b = term();
      a = a.is_real() || b.is_real() ? real_step(adds ? Kind::real_add : Kind::real_sub, a, b)
                                     : integer(a) + integer(b) * (adds ? 1 : -1);
    }
    return a;
  }

  static Expr times(const Expr& a, const Expr& b) {
    return a.is_real() || b.is_real() ? real_step(Kind::real_mul, a, b) : integer(a) * integer(b);
  }

  Expr term() {
    for (Expr a = factor();;) {
      if (lexer_.accept("*")) {
        a = times(a, factor());
      } else if (lexer_.accept("/")) {
        a = real_step(Kind::real_div, a, factor());
      } else if (lexer_.accept("//")) {
        a = floor_div(integer(a), integer(factor()));
      } else if (lexer_.accept("%")) {
        a = mod(integer(a), integer(factor()));
      } else {
        return a;
      }
    }
  }

  Expr factor() {
    constexpr int kMaxPower = 8;
    const Lexer::Nesting nesting(lexer_);
    if (lexer_.accept("-")) return times(Int(-1), factor());
    Expr base = atom();
    if (lexer_.peek() != "*" || lexer_.peek_second() != "*") return base;
    lexer_.take();
    lexer_.take();
    const Expr exponent = factor();
    if (same(exponent, sym::Real(0.5))) return sym::real_step(Kind::real_sqrt, {real(base)});
    Expr result = Int(1);
    for (int power = 0; power <= kMaxPower; ++power, result = times(result, base)) {
      if (equal(exponent, Int(power)).is(true)) return result;
    }
    lexer_.fail("expected a small whole power");
  }

  Expr atom() {
    if (lexer_.accept("(")) {
      Expr inner = conditional();
      lexer_.expect(")");
      return inner;
    }
    if (lexer_.kind() == Lexer::Token::number) return sym::parse(lexer_.take());
    const std::string name = lexer_.name();
    if (name == "True" || name == "False") return Bool(name == "True");
    if (!lexer_.accept("(")) return sym::symbol(name);
    std::vector<Expr> args;
    lexer_.list(")", [&] { args.push_back(conditional()); });
    if (args.empty()) lexer_.fail("expected an argument");
    return call(name.substr(name.rfind('.') + 1), args);
  }

  Expr call(std::string_view name, const std::vector<Expr>& args) {
    for (const std::string_view prefix : {"_", "sym_"})
      name.remove_prefix(name.starts_with(prefix) ? prefix.size() : 0);
    const Expr& x = args[0];
    if (name == "min" || name == "max") {
      Int result = integer(x);
      for (const Expr& arg : args)
        result = (name == "min" ? sym::min : sym::max)(result, integer(arg));
      return result;
    }
    if (name == "ite" && args.size() == 3)
      return select(truth(x), integer(args[1]), integer(args[2]));
    if (name == "not") return !truth(x);
    if (name == "abs") return max(integer(x), -integer(x));
    if (name == "float") return real(x);
    if (name == "sqrt") return sym::real_step(Kind::real_sqrt, {real(x)});
    if (name == "trunc" || name == "int")
      return x.is_real() ? sym::real_step(Kind::truncate, {x}) : x;
    if (name != "floor" && name != "ceil") lexer_.fail("unknown function");
    return x.is_real()
               ? sym::real_step(
                     Kind::truncate,
                     {sym::real_step(name == "floor" ? Kind::real_floor : Kind::real_ceil, {x})})
               : x;
  }

  Lexer& lexer_;
};

}  // namespace

Int parse_srepr(std::string_view text) {
  std::string quoted(text);
  std::ranges::replace(quoted, '\'', '"');
  Lexer lexer(quoted);
  return read_srepr(lexer);
}

Expr parse_python(std::string_view text) {
  Lexer lexer(text);
  Expr result = PythonParser(lexer).conditional();
  if (lexer.kind() != Lexer::Token::end) lexer.fail("expected the end");
  return result;
}

}  // namespace anyshape::torch
