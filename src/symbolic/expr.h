// Symbolic sizes. Expressions are immutable and interned, and the functions that build them keep
// a normal form, so that equal polynomials are one object.
//
// Every rewrite keeps the value wherever the original is defined.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbolic/arithmetic.h"

namespace anyshape::sym {

struct Node;

/// An integer, boolean or float expression.
class Expr {
 public:
  Expr() = default;
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  const Node* operator->() const { return node_.get(); }
  Kind kind() const;
  const Expr& arg(size_t index) const;

  bool is_int() const { return kind() < Kind::truth; }
  bool is_real() const { return kind() >= Kind::real_constant; }
  bool is_bool() const { return !is_int() && !is_real(); }
  bool is_constant() const;

  /// Whether the two are written alike. To ask whether they are equal, use Facts.
  friend bool same(const Expr& a, const Expr& b) { return a.node_ == b.node_; }

 private:
  std::shared_ptr<const Node> node_;
};

struct Node {
  Kind kind = Kind::constant;
  Wide value = 0;  // Of a constant, or the constant term of a sum.
  std::string name = {};
  std::vector<Expr> args = {};
  std::vector<Wide> coefficients = {};  // Of a sum's args.

  // Derived when the node is interned.
  size_t hash = 0;
  int64_t size = 1;      // Nodes in the expression written out as a tree.
  bool partial = false;  // Whether it may be undefined without overflowing.
};

inline Kind Expr::kind() const { return node_->kind; }
inline const Expr& Expr::arg(size_t index) const { return node_->args[index]; }

/// The one object for a node that is already in normal form.
Expr intern(Node node);

/// A total order that is the same in every process. Smaller expressions come first.
int compare(const Expr& a, const Expr& b);

struct ExprHash {
  size_t operator()(const Expr& e) const { return e->hash; }
};
struct ExprSame {
  bool operator()(const Expr& a, const Expr& b) const { return same(a, b); }
};
template <class T>
using ExprMap = std::unordered_map<Expr, T, ExprHash, ExprSame>;

class Int : public Expr {
 public:
  Int() : Int(0) {}
  Int(Wide value);  // NOLINT(google-explicit-constructor): a fixed size is just a constant.
  explicit Int(const Expr& e);

  /// The value, if this is a constant that fits.
  std::optional<int64_t> constant() const;
  /// Whether this is written as that constant.
  bool is(Wide value) const { return kind() == Kind::constant && (*this)->value == value; }
};

/// A condition on sizes. It has no conversion to bool, because it has three answers: see Facts.
class Bool : public Expr {
 public:
  Bool() : Bool(true) {}
  Bool(std::same_as<bool> auto value)  // NOLINT(google-explicit-constructor)
      : Expr(intern({.kind = Kind::truth, .value = value})) {}
  explicit Bool(const Expr& e);

  /// Whether this is written as that constant.
  bool is(bool value) const { return kind() == Kind::truth && ((*this)->value != 0) == value; }
};

/// A double. Steps are never reordered, so they round as the model's own do.
class Real : public Expr {
 public:
  explicit Real(double value);
  explicit Real(const Expr& e);
};

Int symbol(std::string name);

Int operator+(const Int& a, const Int& b);
Int operator-(const Int& a, const Int& b);
Int operator-(const Int& a);
Int operator*(const Int& a, const Int& b);
Int product(std::span<const Int> factors);
Int floor_div(const Int& a, const Int& b);
Int ceil_div(const Int& a, const Int& b);
Int trunc_div(const Int& a, const Int& b);
/// Has the sign of `b`. It is held as a - b * (a // b), so it cancels against the quotient.
Int mod(const Int& a, const Int& b);
Int min(const Int& a, const Int& b);
Int max(const Int& a, const Int& b);
Int select(const Bool& condition, const Int& a, const Int& b);

Bool operator==(const Int& a, const Int& b);
Bool operator!=(const Int& a, const Int& b);
Bool operator<(const Int& a, const Int& b);
Bool operator<=(const Int& a, const Int& b);
Bool operator>(const Int& a, const Int& b);
Bool operator>=(const Int& a, const Int& b);
Bool operator!(const Bool& a);
Bool operator&&(const Bool& a, const Bool& b);
Bool operator||(const Bool& a, const Bool& b);

/// A step that takes or gives floats, such as Kind::real_sqrt or Kind::truncate.
Expr real_step(Kind kind, std::vector<Expr> args);

/// `e` with `change` applied to each operand, in normal form again.
Expr map_args(const Expr& e, const std::function<Expr(const Expr&)>& change);

/// Replaces all the given subexpressions at once.
Expr substitute(const Expr& e, const ExprMap<Expr>& replacements);

/// The distinct symbols of `e`, in the order they appear.
std::vector<Int> symbols_of(const Expr& e);

/// The value of `e`, or kUndefined. `values` must hold every symbol.
Wide evaluate(const Expr& e, const ExprMap<Wide>& values);

}  // namespace anyshape::sym
