// Elementwise arithmetic, for tensors and for Python's numbers alike.
#include <cmath>
#include <numbers>

#include "frontend/torch/registry.h"

namespace anyshape::torch {
namespace {

template <Fn kFn>
Outputs unary(Builder& /*b*/, const AtenNode& node) {
  return node.term(0)(kFn);
}

template <Fn kFn>
Outputs binary(Builder& /*b*/, const AtenNode& node) {
  return node.term(0)(kFn, node.term(1));
}

/// An integer is whole already. The result of math.floor is cast to one afterwards.
template <Fn kFn>
Outputs rounding(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  return is_float(x->dtype()) ? b.apply(kFn, {x}) : x;
}

Outputs convert_round(Builder& b, const AtenNode& node) {
  if (!node.has("decimals")) return rounding<Fn::round>(b, node);
  const int64_t decimals = node.integer("decimals");
  const double scale = std::pow(10.0, std::abs(decimals));
  return decimals < 0 ? (node.term(0) / scale)(Fn::round)*scale
                      : (node.term(0) * scale)(Fn::round) / scale;
}

Term scaled(const AtenNode& node, const Term& x, const char* factor) {
  return node.has(factor) ? x * node.term(factor) : x;
}

Outputs convert_div(Builder& /*b*/, const AtenNode& node) {
  const std::string_view mode = node.string("rounding_mode");
  const Term quotient = node.term(0)(mode == "floor" ? Fn::floor_div : Fn::div, node.term(1));
  return mode == "trunc" && is_float(quotient->dtype()) ? quotient(Fn::trunc) : quotient;
}

Outputs convert_pow(Builder& /*b*/, const AtenNode& node) {
  const Term x = node.term(0);
  if (is_float(x->dtype()) && node.argument(1).kind == Argument::Kind::number) {
    const double exponent = node.real(1);
    if (std::fabs(exponent) == 0.5) return exponent > 0 ? x(Fn::sqrt) : 1 / x(Fn::sqrt);
    if (exponent == -1 || exponent == -2) return 1 / (exponent == -1 ? x : x * x);
  }
  return x(Fn::pow, node.term(1));
}

/// The type in which PyTorch compares two operands. Of two kinds of number, float beats integer.
/// Of one kind, a tensor with axes beats one without, which beats a Python number.
DType common_type(const AtenNode& node) {
  const auto weight = [&](int i) {
    return node.is_number(i) ? 0 : (node.value(i)->rank() == 0 ? 1 : 2);
  };
  const DType a = node.value(0)->dtype();
  const DType b = node.value(1)->dtype();
  if (is_float(a) != is_float(b)) {
    const int real = is_float(a) ? 0 : 1;
    return weight(real) == 0 && weight(1 - real) > 0 ? DType::f32 : node.value(real)->dtype();
  }
  if (is_float(a) && weight(0) != weight(1)) return weight(0) > weight(1) ? a : b;
  if (a == b) return a == DType::boolean ? DType::u8 : a;
  if (widens_to(a, b) || widens_to(b, a)) return widens_to(a, b) ? b : a;
  return is_float(a) ? DType::f32 : DType::i64;
}

template <Fn kFn, int kFirst, bool kNegated = false>
Outputs comparison(Builder& b, const AtenNode& node) {
  const DType dtype = common_type(node);
  const Term result =
      Term(b, node.value(kFirst)).to(dtype)(kFn, Term(b, node.value(1 - kFirst)).to(dtype));
  return kNegated ? !result : result;
}

Term truth(Builder& b, const AtenNode& node, int position) {
  return Term(b, node.value(position)).to(DType::boolean);
}

template <Fn kFn>
Outputs logical(Builder& b, const AtenNode& node) {
  return truth(b, node, 0)(kFn, truth(b, node, 1));
}

template <Fn kLogical, Fn kBitwise>
Outputs bitwise(Builder& b, const AtenNode& node) {
  return node.result_type() == DType::boolean ? logical<kLogical>(b, node)
                                              : binary<kBitwise>(b, node);
}

Outputs convert_not(Builder& b, const AtenNode& node) {
  return node.result_type() == DType::boolean ? !truth(b, node, 0) : node.term(0)(Fn::bit_xor, -1);
}

Outputs convert_clamp(Builder& /*b*/, const AtenNode& node) {
  Term x = node.term(0);
  if (node.has("min")) x = x(Fn::max, node.term("min"));
  return node.has("max") ? x(Fn::min, node.term("max")) : x;
}

/// Integers are never NaN or infinite, and neither are they once cast.
Term as_float(Builder& b, const AtenNode& node) {
  const Term x(b, node.self());
  return is_float(x->dtype()) ? x : x.to(DType::f32);
}

Outputs convert_nan_to_num(Builder& b, const AtenNode& node) {
  node.ignore({"nan", "posinf", "neginf"});
  const Term x(b, node.self());
  const DTypeInfo& type = info(x->dtype());
  if (!is_float(type.dtype)) return x;
  const int exponent_bits = 8 * type.size - type.digits;
  const double largest =
      std::ldexp(2 - std::ldexp(1, 1 - type.digits), (1 << (exponent_bits - 1)) - 1);
  const Term finite = where(x(Fn::equal, HUGE_VAL), node.real("posinf", largest),
                            where(x(Fn::equal, -HUGE_VAL), node.real("neginf", -largest), x));
  return where(x(Fn::is_nan), node.real("nan", 0), finite);
}

Outputs convert_lerp(Builder& /*b*/, const AtenNode& node) {
  const Term start = node.term(0);
  const Term end = node.term(1);
  const Term weight = node.term(2);
  return where(weight(Fn::abs) < 0.5, start + weight * (end - start),
               end - (end - start) * (1 - weight));
}

Outputs convert_logaddexp(Builder& /*b*/, const AtenNode& node) {
  const Term a = node.term(0);
  const Term c = node.term(1);
  return a(Fn::max, c) + (-where(a(Fn::equal, c), 0, (a - c)(Fn::abs)))(Fn::exp)(Fn::log1p);
}

template <Fn kFn>
Outputs ignoring_nan(Builder& /*b*/, const AtenNode& node) {
  const Term x = node.term(0);
  const Term y = node.term(1);
  return is_float(x->dtype()) ? where(x(Fn::is_nan), y, where(y(Fn::is_nan), x, x(kFn, y)))
                              : x(kFn, y);
}

/// Selects in the result's own type, which may be bool.
Outputs choose(Builder& b, const AtenNode& node, Value* condition, Value* x, Value* y) {
  return b.apply(Fn::select, {b.cast(condition, DType::boolean), b.cast(x, node.result_type()),
                              b.cast(y, node.result_type())});
}

Outputs convert_sum_of_numbers(Builder& b, const AtenNode& node) {
  Term total(b, b.scalar(0, DType::i64));
  for (int i = 0; node.has(i); ++i) {
    for (Value* x : node.values(i)) total = total + Term(b, x);
  }
  return total;
}

}  // namespace

Converters arithmetic_converters() {
  using N = const AtenNode&;
  return {
      {"abs absolute operator.abs", unary<Fn::abs>},
      {"acos arccos", unary<Fn::acos>},
      {"acosh arccosh", unary<Fn::acosh>},
      {"add operator.add",
       [](Builder&, N n) -> Outputs { return n.term(0) + scaled(n, n.term(1), "alpha"); }},
      {"addcdiv",
       [](Builder&, N n) -> Outputs {
         return n.term(0) + scaled(n, n.term(1), "value") / n.term(2);
       }},
      {"addcmul",
       [](Builder&, N n) -> Outputs {
         return n.term(0) + scaled(n, n.term(1), "value") * n.term(2);
       }},
      {"asin arcsin", unary<Fn::asin>},
      {"asinh arcsinh", unary<Fn::asinh>},
      {"atan arctan", unary<Fn::atan>},
      {"atan2 arctan2", binary<Fn::atan2>},
      {"atanh arctanh", unary<Fn::atanh>},
      {"bitwise_and __and__ operator.and_", bitwise<Fn::logical_and, Fn::bit_and>},
      {"bitwise_left_shift __lshift__ operator.lshift", binary<Fn::shift_left>},
      {"bitwise_not", convert_not},
      {"bitwise_or __or__ operator.or_", bitwise<Fn::logical_or, Fn::bit_or>},
      {"bitwise_right_shift __rshift__ operator.rshift", binary<Fn::shift_right>},
      {"bitwise_xor __xor__ operator.xor", bitwise<Fn::logical_xor, Fn::bit_xor>},
      {"ceil math.ceil", rounding<Fn::ceil>},
      {"clamp clip clamp_min clamp_max", convert_clamp},
      {"copysign", binary<Fn::copysign>},
      {"cos", unary<Fn::cos>},
      {"cosh", unary<Fn::cosh>},
      {"deg2rad", [](Builder&, N n) -> Outputs { return n.term(0) * (std::numbers::pi / 180); }},
      {"div divide true_divide operator.truediv", convert_div},
      {"eq operator.eq", comparison<Fn::equal, 0>},
      {"erf special_erf", unary<Fn::erf>},
      {"erfc special_erfc", unary<Fn::erfc>},
      {"exp", unary<Fn::exp>},
      {"exp2", [](Builder&, N n) -> Outputs { return n.term(0).number(2)(Fn::pow, n.term(0)); }},
      {"expm1", unary<Fn::expm1>},
      {"floor math.floor", rounding<Fn::floor>},
      {"floor_divide operator.floordiv", binary<Fn::floor_div>},
      {"fmax", ignoring_nan<Fn::max>},
      {"fmin", ignoring_nan<Fn::min>},
      {"fmod", binary<Fn::fmod>},
      {"frac", [](Builder&, N n) -> Outputs { return n.term(0) - n.term(0)(Fn::trunc); }},
      {"ge greater_equal operator.ge", comparison<Fn::less_equal, 1>},
      {"gt greater operator.gt", comparison<Fn::less, 1>},
      {"hypot", binary<Fn::hypot>},
      {"isfinite", [](Builder& b, N n) -> Outputs { return as_float(b, n)(Fn::abs) < HUGE_VAL; }},
      {"isinf",
       [](Builder& b, N n) -> Outputs { return as_float(b, n)(Fn::abs)(Fn::equal, HUGE_VAL); }},
      {"isnan", [](Builder& b, N n) -> Outputs { return as_float(b, n)(Fn::is_nan); }},
      {"isneginf", [](Builder& b, N n) -> Outputs { return as_float(b, n)(Fn::equal, -HUGE_VAL); }},
      {"isposinf", [](Builder& b, N n) -> Outputs { return as_float(b, n)(Fn::equal, HUGE_VAL); }},
      {"le less_equal operator.le", comparison<Fn::less_equal, 0>},
      {"lerp", convert_lerp},
      {"log", unary<Fn::log>},
      {"log10", unary<Fn::log10>},
      {"log1p", unary<Fn::log1p>},
      {"log2", unary<Fn::log2>},
      {"logaddexp", convert_logaddexp},
      {"logical_and", logical<Fn::logical_and>},
      {"logical_not torch.sym_not operator.not_",
       [](Builder& b, N n) -> Outputs { return !truth(b, n, 0); }},
      {"logical_or", logical<Fn::logical_or>},
      {"logical_xor", logical<Fn::logical_xor>},
      {"lt less operator.lt", comparison<Fn::less, 0>},
      {"masked_fill",
       [](Builder& b, N n) { return choose(b, n, n.value(1), n.value(2), n.self()); }},
      {"maximum torch.sym_max", binary<Fn::max>},
      {"minimum torch.sym_min", binary<Fn::min>},
      {"mul multiply operator.mul", binary<Fn::mul>},
      {"nan_to_num", convert_nan_to_num},
      {"ne not_equal operator.ne", comparison<Fn::equal, 0, true>},
      {"neg negative operator.neg", unary<Fn::neg>},
      {"pow operator.pow", convert_pow},
      {"rad2deg", [](Builder&, N n) -> Outputs { return n.term(0) * (180 / std::numbers::pi); }},
      {"reciprocal", [](Builder&, N n) -> Outputs { return 1 / n.term(0); }},
      {"remainder operator.mod", binary<Fn::mod>},
      {"round builtins.round", convert_round},
      {"rsqrt", [](Builder&, N n) -> Outputs { return 1 / n.term(0)(Fn::sqrt); }},
      {"rsub", [](Builder&, N n) -> Outputs { return n.term(1) - scaled(n, n.term(0), "alpha"); }},
      {"sign sgn",
       [](Builder&, N n) -> Outputs {
         return (n.term(0) > 0).to(n.compute_type()) - (n.term(0) < 0).to(n.compute_type());
       }},
      {"sin", unary<Fn::sin>},
      {"sinh", unary<Fn::sinh>},
      {"sqrt torch._sym_sqrt math.sqrt", unary<Fn::sqrt>},
      {"square", [](Builder&, N n) -> Outputs { return n.term(0) * n.term(0); }},
      {"sub subtract operator.sub",
       [](Builder&, N n) -> Outputs { return n.term(0) - scaled(n, n.term(1), "alpha"); }},
      {"tan", unary<Fn::tan>},
      {"torch.sym_float torch.sym_int math.trunc operator.pos",
       [](Builder&, N n) -> Outputs { return n.self(); }},
      {"torch.sym_sum", convert_sum_of_numbers},
      {"trunc fix", rounding<Fn::trunc>},
      {"where torch.sym_ite",
       [](Builder& b, N n) { return choose(b, n, n.self(), n.value(1), n.value(2)); },
       Aliases::never, "With only a condition"},
      {"xlogy",
       [](Builder&, N n) -> Outputs {
         return where(n.term(0)(Fn::equal, 0)(Fn::logical_and, !n.term(1)(Fn::is_nan)), 0,
                      n.term(0) * n.term(1)(Fn::log));
       }},
  };
}

}  // namespace anyshape::torch
