#pragma once

#include <vector>

#include "symbolic/expr.h"
#include "symbolic/polynomial.h"
#include "symbolic/range.h"

namespace anyshape::sym {

enum class Answer : uint8_t { no, yes, unknown };

/// What is known about a set of symbols, and a prover that uses it.
///
/// A symbol's stage says when a call learns its value: 0 on entry, and one more for each size read
/// from data. A fact is checked in the stage of its last symbol, so it never informs an expression
/// of an earlier stage, which runs before that check.
///
/// Not safe to share between threads, because queries fill caches.
class Facts {
 public:
  Facts() = default;
  /// Starts with all that `outer` knows. `outer` must not change while this is in use.
  explicit Facts(const Facts* outer) : outer_(outer), next_order_(outer->next_order_) {}

  void declare(const Int& symbol, Range range, int stage = 0);
  /// Declares a symbol that lies in [0, size).
  void declare_index(const Int& symbol, const Int& size);
  bool is_declared(const Int& symbol) const { return find(symbol) != nullptr; }
  int stage(const Expr& e) const;

  /// Takes the condition as true from now on.
  void assume(const Bool& condition);

  Answer ask(const Bool& condition) const;
  bool proves(const Bool& condition) const { return ask(condition) == Answer::yes; }
  bool refutes(const Bool& condition) const { return ask(condition) == Answer::no; }
  bool proves_equal(const Int& a, const Int& b) const { return same(a, b) || proves(a == b); }

  Range range(const Int& e) const;

  /// An expression with the same value wherever the facts hold.
  Expr simplify(const Expr& e) const;
  Int simplify(const Int& e) const { return Int(simplify(Expr(e))); }
  Bool simplify(const Bool& e) const { return Bool(simplify(Expr(e))); }

 private:
  struct Symbol {
    Range range = Range::int64();
    int stage = 0;
    int order = 0;
    std::vector<Int> lower = {};  // Bounds in terms of symbols declared earlier.
    std::vector<Int> upper = {};
    Wide multiple_of = 1;
    std::optional<Int> value = {};  // What an equality replaces it with.
  };
  /// An equality that is not solved for one symbol: `from` is replaced wherever it divides a term.
  struct Rewrite {
    Term from;
    Int to;
  };

  const Symbol* find(const Expr& symbol) const;
  Symbol& edit(const Expr& symbol);
  /// Ranks an expression by the latest stage, then the latest declaration, of its symbols.
  std::pair<int, int> recency(const Expr& e) const;
  void forget_answers();

  // learn.cpp
  /// Drops whatever part of the fact would inform a stage before `checked_in`.
  void learn(const Bool& fact, int checked_in);
  void learn_non_negative(const Int& p);
  void learn_zero(const Int& p);
  bool solve_for_symbol(const Int& p);
  void relearn();

  // prove.cpp
  Range compute_range(const Int& e) const;
  bool proves_non_negative(const Int& p) const;
  bool search(const Int& p, int& budget) const;
  bool eliminate(const Expr& atom, const Linear& p, int& budget) const;
  bool is_known(const Bool& condition) const;

  // simplify.cpp
  Expr simplify_node(const Expr& e) const;
  Int apply_rewrites(const Int& e) const;
  Int simplify_division(const Int& e) const;
  Int simplify_extremum(const Int& e) const;
  Bool simplify_inequality(const Int& p) const;
  Bool simplify_equality(const Int& p) const;

  const Facts* outer_ = nullptr;
  int next_order_ = 0;
  ExprMap<Symbol> symbols_;
  std::vector<Rewrite> rewrites_;
  std::vector<Int> non_negative_;  // Inequalities that bound no single symbol.
  ExprMap<bool> known_;            // Conditions that only help when asked for word for word.

  mutable ExprMap<Expr> simplified_;
  mutable ExprMap<Range> ranges_;
};

}  // namespace anyshape::sym
