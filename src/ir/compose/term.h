#pragma once

#include "ir/builder.h"

namespace anyshape {

/// A value with operators, so that a formula reads as one. A number takes the value's element type.
class Term {
 public:
  Term(Builder& b, Value* value) : b_(&b), value_(value) {}

  Value* value() const { return value_; }
  Value* operator->() const { return value_; }

  Term number(double value) const { return {*b_, b_->scalar(value, value_->dtype())}; }
  Term to(DType dtype) const { return {*b_, b_->cast(value_, dtype)}; }
  Term operator()(Fn fn) const { return {*b_, b_->apply(fn, {value_})}; }
  Term operator()(Fn fn, const Term& other) const {
    return {*b_, b_->apply(fn, {value_, other.value_})};
  }
  Term operator()(Fn fn, double other) const { return (*this)(fn, number(other)); }

  Term operator-() const { return (*this)(Fn::neg); }
  Term operator!() const { return (*this)(Fn::logical_not); }
  Term clamped(double low, double high) const { return (*this)(Fn::max, low)(Fn::min, high); }

  friend Term where(const Term& condition, const Term& a, const Term& b) {
    return {*a.b_, a.b_->apply(Fn::select, {condition.value_, a.value_, b.value_})};
  }

 private:
  Builder* b_;
  Value* value_;
};

inline Term where(const Term& condition, const Term& a, double b) {
  return where(condition, a, a.number(b));
}
inline Term where(const Term& condition, double a, const Term& b) {
  return where(condition, b.number(a), b);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ANYSHAPE_TERM_OPERATOR(op, result)                                      \
  inline Term operator op(const Term& a, const Term& b) { return result; }      \
  inline Term operator op(const Term& a, double b) { return a op a.number(b); } \
  inline Term operator op(double a, const Term& b) { return b.number(a) op b; }
// NOLINTEND(bugprone-macro-parentheses)

ANYSHAPE_TERM_OPERATOR(+, a(Fn::add, b))
ANYSHAPE_TERM_OPERATOR(-, a(Fn::sub, b))
ANYSHAPE_TERM_OPERATOR(*, a(Fn::mul, b))
ANYSHAPE_TERM_OPERATOR(/, a(Fn::div, b))
ANYSHAPE_TERM_OPERATOR(<, a(Fn::less, b))
ANYSHAPE_TERM_OPERATOR(>, b(Fn::less, a))
ANYSHAPE_TERM_OPERATOR(<=, a(Fn::less_equal, b))
ANYSHAPE_TERM_OPERATOR(>=, b(Fn::less_equal, a))
#undef ANYSHAPE_TERM_OPERATOR

}  // namespace anyshape
