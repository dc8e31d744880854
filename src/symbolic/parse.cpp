#include <charconv>
#include <cmath>
#include <map>

#include "base/text.h"
#include "symbolic/text.h"

namespace anyshape::sym {
namespace {

class Parser {
 public:
  explicit Parser(Lexer& lexer) : lexer_(lexer) {}

  Expr disjunction() {
    Expr result = conjunction();
    while (lexer_.accept("or")) result = Bool(result) || Bool(conjunction());
    return result;
  }

 private:
  Expr conjunction() {
    Expr result = comparison();
    while (lexer_.accept("and")) result = Bool(result) && Bool(comparison());
    return result;
  }

  Expr comparison() {
    Expr a = sum();
    if (a.is_real()) {
      if (lexer_.accept("<")) return real_step(Kind::real_less, {a, Real(sum())});
      if (lexer_.accept("==")) return real_step(Kind::real_equal, {a, Real(sum())});
    }
    if (lexer_.accept("==")) return Int(a) == Int(sum());
    if (lexer_.accept("!=")) return Int(a) != Int(sum());
    if (lexer_.accept("<=")) return Int(a) <= Int(sum());
    if (lexer_.accept(">=")) return Int(a) >= Int(sum());
    if (lexer_.accept("<")) return Int(a) < Int(sum());
    if (lexer_.accept(">")) return Int(a) > Int(sum());
    return a;
  }

  Expr sum() {
    for (Expr a = term();;) {
      if (lexer_.accept("+")) {
        a = a.is_real() ? real_step(Kind::real_add, {a, Real(term())}) : Int(a) + Int(term());
      } else if (lexer_.accept("-")) {
        a = a.is_real() ? real_step(Kind::real_sub, {a, Real(term())}) : Int(a) - Int(term());
      } else {
        return a;
      }
    }
  }

  Expr term() {
    for (Expr a = factor();;) {
      if (lexer_.accept("*")) {
        a = a.is_real() ? real_step(Kind::real_mul, {a, Real(factor())}) : Int(a) * Int(factor());
      } else if (lexer_.accept("/")) {
        a = real_step(Kind::real_div, {Real(a), Real(factor())});
      } else if (lexer_.accept("//")) {
        a = floor_div(Int(a), Int(factor()));
      } else if (lexer_.accept("%")) {
        a = mod(Int(a), Int(factor()));
      } else {
        return a;
      }
    }
  }

  Expr factor() {
    const Lexer::Nesting nesting(lexer_);
    if (lexer_.accept("-")) {
      const Expr a = factor();
      return a.is_real() ? real_step(Kind::real_mul, {Real(-1.0), a}) : -Int(a);
    }
    if (lexer_.accept("(")) {
      Expr inner = disjunction();
      lexer_.expect(")");
      return inner;
    }
    if (lexer_.kind() == Lexer::Token::number) return number();
    if (lexer_.accept("true")) return Bool(true);
    if (lexer_.accept("false")) return Bool(false);
    if (lexer_.accept("inf")) return Real(HUGE_VAL);
    if (lexer_.accept("nan")) return Real(std::nan(""));
    std::string name = lexer_.name();
    if (!lexer_.accept("(")) return symbol(std::move(name));
    std::vector<Expr> args;
    lexer_.list(")", [&] { args.push_back(disjunction()); });
    return call(name, args);
  }

  Expr number() {
    const std::string_view text = lexer_.peek();
    if (text.find_first_not_of("0123456789") == std::string_view::npos) {
      Wide value = 0;
      for (const char digit : lexer_.take()) {
        value = apply(Kind::sum, apply(Kind::product, value, 10), digit - '0');
      }
      return Int(value);
    }
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (end != text.end() || error != std::errc()) lexer_.fail("not a number");
    lexer_.take();
    return Real(value);
  }

  Expr call(const std::string& name, const std::vector<Expr>& args) {
    static const std::map<std::string_view, Kind> kOfReal{
        {"int", Kind::truncate},     {"float32", Kind::to_float32}, {"sqrt", Kind::real_sqrt},
        {"floor", Kind::real_floor}, {"ceil", Kind::real_ceil},
    };
    if ((name == "min" || name == "max") && !args.empty()) {
      Int result(args[0]);
      for (const Expr& arg : args) result = (name == "min" ? min : max)(result, Int(arg));
      return result;
    }
    if (name == "select" && args.size() == 3)
      return select(Bool(args[0]), Int(args[1]), Int(args[2]));
    if (args.size() == 1) {
      if (name == "not") return !Bool(args[0]);
      if (name == "float") return real_step(Kind::to_real, {Int(args[0])});
      if (kOfReal.contains(name)) return real_step(kOfReal.at(name), {Real(args[0])});
    }
    lexer_.fail(fmt::format("no function {} takes {} arguments", quote(name), args.size()));
  }

  Lexer& lexer_;
};

}  // namespace

Expr parse(Lexer& lexer) { return Parser(lexer).disjunction(); }

Expr parse(std::string_view text) {
  Lexer lexer(text);
  Expr result = parse(lexer);
  if (lexer.kind() != Lexer::Token::end) lexer.fail("expected the end");
  return result;
}

}  // namespace anyshape::sym
