#include "ir/formulas.h"

#include <algorithm>

#include "base/scalar.h"
#include "base/strided.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

using sym::Bool;
using sym::Expr;
using sym::Int;
using sym::Kind;
using Formula = std::optional<Expr>;

// Past these limits a tensor is computed as data, which is slower and just as right.
constexpr int64_t kMaxListed = 2 * kMaxRank;
constexpr int64_t kMaxFormulaSize = 1000;

Formula choose(const Bool& condition, const Formula& a, const Formula& b) {
  if (!a || !b) return std::nullopt;
  if (condition.is_constant() || same(*a, *b)) return condition.is(true) ? a : b;
  if (a->is_int()) return select(condition, Int(*a), Int(*b));
  if (a->is_bool()) return (condition && Bool(*a)) || (!condition && Bool(*b));
  return std::nullopt;
}

Int flat_index(const Shape& shape) {
  return dot(index_range(0, std::ssize(shape)), dense_strides(shape));
}

Formula from_list(const Shape& shape, const std::vector<Expr>& elements) {
  const Int flat = flat_index(shape);
  Formula result = elements.empty() ? Formula() : elements.back();
  for (int64_t i = std::ssize(elements) - 2; i >= 0; --i)
    result = choose(flat == i, elements[i], result);
  return result;
}

Formula of_constant(const Tensor& tensor) {
  const int64_t count = tensor.element_count();
  const Shape shape = to_shape(tensor.shape());
  if (is_float(tensor.dtype()))
    return count == 1 ? sym::Real(read_element<double>(tensor, 0)) : Formula();
  if (count == 0) return tensor.dtype() == DType::boolean ? Expr(Bool(false)) : Expr(Int(0));
  const auto at = [&](int64_t i) { return sym::Wide{read_element<int64_t>(tensor, i)}; };
  const auto typed = [&](const Int& e) {
    return tensor.dtype() == DType::boolean ? Expr(e != 0) : Expr(e);
  };

  const sym::Wide step = count > 1 ? at(1) - at(0) : 0;
  int64_t regular = 1;
  while (regular < count && at(regular) - at(regular - 1) == step) ++regular;
  if (regular == count) return typed(flat_index(shape) * step + at(0));
  if (count > kMaxListed) return std::nullopt;
  std::vector<Expr> elements;
  for (int64_t i = 0; i < count; ++i) elements.push_back(typed(at(i)));
  return from_list(shape, elements);
}

Formula of_integers(Fn fn, const Int& a, const Int& b) {
  // clang-format off
  switch (fn) {
    case Fn::neg: return -a;
    case Fn::abs: return max(a, -a);
    case Fn::sign: return max(min(a, 1), -1);
    case Fn::add: return a + b;
    case Fn::sub: return a - b;
    case Fn::mul: return a * b;
    case Fn::div: return trunc_div(a, b);
    case Fn::floor_div: return floor_div(a, b);
    case Fn::pow: return b.is(2) || b.is(3) ? Formula(a * a * (b.is(3) ? a : 1)) : std::nullopt;
    case Fn::mod: return mod(a, b);
    case Fn::fmod: return a - b * trunc_div(a, b);
    case Fn::min: return min(a, b);
    case Fn::max: return max(a, b);
    case Fn::equal: return a == b;
    case Fn::less: return a < b;
    case Fn::less_equal: return a <= b;
    default: return std::nullopt;
  }
  // clang-format on
}

Formula of_conditions(Fn fn, const Bool& a, const Bool& b) {
  // clang-format off
  switch (fn) {
    case Fn::logical_not: return !a;
    case Fn::logical_and: case Fn::min: return a && b;
    case Fn::logical_or: case Fn::max: return a || b;
    case Fn::logical_xor: return choose(a, !b, b);
    case Fn::equal: return choose(a, b, !b);
    default: return std::nullopt;
  }
  // clang-format on
}

Formula of_reals(Fn fn, const std::vector<Expr>& operands) {
  const auto step = [&](Kind kind) { return sym::real_step(kind, operands); };
  // clang-format off
  switch (fn) {
    case Fn::add: return step(Kind::real_add);
    case Fn::sub: return step(Kind::real_sub);
    case Fn::mul: return step(Kind::real_mul);
    case Fn::div: return step(Kind::real_div);
    case Fn::sqrt: return step(Kind::real_sqrt);
    case Fn::neg: return sym::real_step(Kind::real_mul, {sym::Real(-1.0), operands[0]});
    
    case Fn::floor: return step(Kind::real_floor);
    case Fn::ceil: return step(Kind::real_ceil);
    case Fn::equal: return step(Kind::real_equal);
    case Fn::less: return step(Kind::real_less);
    case Fn::less_equal: return Bool(step(Kind::real_less)) || Bool(step(Kind::real_equal));
    default: return std::nullopt;
  }
  // clang-format on
}

Formula of_function(Fn fn, const std::vector<Expr>& x) {
  if (fn == Fn::select) return choose(Bool(x[0]), x[1], x[2]);
  if (x[0].is_int()) return of_integers(fn, Int(x[0]), Int(x.back()));
  if (x[0].is_bool()) return of_conditions(fn, Bool(x[0]), Bool(x.back()));
  return of_reals(fn, x);
}

Formula of_cast(Expr x, DType to) {
  if (to == DType::boolean) {
    if (x.is_real()) return !Bool(sym::real_step(Kind::real_equal, {x, sym::Real(0.0)}));
    return x.is_bool() ? x : Int(x) != 0;
  }
  if (x.is_bool()) x = select(Bool(x), 1, 0);
  if (x.is_real() == is_float(to)) return x;
  return sym::real_step(x.is_real() ? Kind::truncate : Kind::to_real, {x});
}

Formula of_concat(const Node& node, int64_t axis, const std::vector<Expr>& parts) {
  const Shape index = index_range(0, node.output()->rank());
  Int start = node.output()->dim(axis);
  Formula result;
  for (size_t i = parts.size(); i-- > 0;) {
    const Int end = start;
    start = start - node.input(i)->dim(axis);
    const Expr part = at_index(parts[i], with_dim(index, axis, index[axis] - start));
    result = i + 1 == parts.size() ? part : choose(index[axis] < end, part, result);
  }
  return result;
}

Formula of_reduce(const Reduce& reduce, const Value& x, const Expr& element) {
  const int64_t count = x.dim(reduce.axis).constant().value_or(0);
  if (count == 0 || count > kMaxListed || element.is_real()) return std::nullopt;
  const auto at = [&](int64_t i) {
    return at_index(element, with_dim(index_range(0, x.rank()), reduce.axis, i));
  };
  Formula result = at(0);
  for (int64_t i = 1; i < count && result; ++i) result = of_function(reduce.fn, {*result, at(i)});
  return result;
}

}  // namespace

std::optional<std::vector<Shape>> Formulas::positions(const Shape& shape) {
  const std::optional<std::vector<int64_t>> dims = fixed_dims(shape);
  if (!dims || sym::product(shape)->value > kMaxListed) return std::nullopt;
  const std::vector<int64_t> strides = dense_strides(*dims);
  std::vector<Shape> result(static_cast<size_t>(sym::product(shape)->value));
  for (int64_t flat = 0; flat < std::ssize(result); ++flat) {
    for (size_t axis = 0; axis < dims->size(); ++axis) {
      result[flat].emplace_back(flat / strides[axis] % (*dims)[axis]);
    }
  }
  return result;
}

Formula Formulas::of(const Value* value) {
  // A loop instead of recursion, because chains of nodes can be longer than the stack allows.
  for (std::vector pending{value}; !pending.empty();) {
    const Value* next = pending.back();
    const DType dtype = next->dtype();
    bool possible = next->node() != nullptr && dtype != DType::u64 && dtype != DType::f16 &&
                    dtype != DType::bf16 && !is_narrow(dtype);
    for (size_t i = 0; possible && !known_.contains(next) && i < next->node()->inputs().size();
         ++i) {
      const auto found = known_.find(next->operand(i));
      if (found == known_.end()) pending.push_back(next->operand(i));
      possible = found != known_.end() && found->second.has_value();
    }
    if (pending.back() != next) continue;
    pending.pop_back();
    if (known_.contains(next)) continue;
    Formula& formula = known_[next];
    try {
      if (possible) formula = derive(*next->node());
      if (formula) formula = finish(*formula, *next);
    } catch (const Error&) {
      formula.reset();  // It outgrew what a size expression holds.
    }
  }
  return known_[value];
}

Formula Formulas::derive(const Node& node) {
  std::vector<Expr> operands;
  for (const Value* input : node.inputs()) operands.push_back(*known_[input]);
  if (const auto* constant = node.as<Constant>()) return of_constant(constant->value);
  if (const auto* size = node.as<Size>()) return of_cast(size->value, size->dtype);
  if (node.as<Iota>() != nullptr) return index_symbol(0);
  if (const auto* elementwise = node.as<Elementwise>())
    return of_function(elementwise->fn, operands);
  if (const auto* cast = node.as<Cast>()) return of_cast(operands[0], cast->to);
  if (const auto* view = node.as<View>()) return at_index(operands[0], view->index);
  if (const auto* reshape = node.as<Reshape>()) {
    return at_index(operands[0], reshape_index(node.input(0)->shape(), reshape->shape));
  }
  if (const auto* concat = node.as<Concat>()) return of_concat(node, concat->axis, operands);
  if (const auto* reduce = node.as<Reduce>())
    return of_reduce(*reduce, *node.input(0), operands[0]);
  if (node.as<Gather>() != nullptr) return of_gather(node, operands);
  return std::nullopt;
}

Formula Formulas::of_gather(const Node& node, const std::vector<Expr>& operands) const {
  const std::optional<Shape> index =
      gather_index(node, std::span(operands).subspan(1), graph_.facts());
  return index ? at_index(operands[0], *index) : Formula();
}

std::optional<Shape> Formulas::gather_index(const Node& gather, std::span<const Expr> indices,
                                            const sym::Facts& outer) {
  const Shape& table = gather.input(0)->shape();
  const Shape& shape = gather.output()->shape();
  const sym::Facts facts = index_facts(outer, shape);
  const std::vector<Shape> samples =
      positions(shape).value_or(std::vector<Shape>{index_range(0, std::ssize(shape))});
  Shape result;
  for (const Expr& formula : indices) {
    const Int index(formula);
    const Int& dim = table[result.size()];
    const auto in_range = [&](const Shape& at) {
      return facts.proves(
          Bool(at_index(index >= (gather.as<Gather>()->wraps ? -dim : 0) && index < dim, at)));
    };
    if (!std::ranges::all_of(samples, in_range)) return std::nullopt;
    result.push_back(facts.simplify(select(index < 0, index + dim, index)));
  }
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    result.push_back(table[result.size()].is(1) ? Int(0) : index_symbol(axis));
  }
  return result;
}

// A narrow type wraps or rounds. An int64 that would wrap is an error when a call evaluates it.
Expr Formulas::wrap(const Expr& e, DType dtype, const sym::Facts& facts) const {
  if (dtype == DType::f32 && e.kind() != Kind::to_float32)
    return facts.simplify(sym::real_step(Kind::to_float32, {e}));
  Expr simple = facts.simplify(e);
  if (!is_integer(dtype) || dtype == DType::i64) return simple;
  const Int value(simple);
  const sym::Wide end = sym::Wide{1} << info(dtype).digits;
  const sym::Wide lowest = info(dtype).kind == DTypeKind::signed_integer ? -end : 0;
  const Bool fits = value >= lowest && value < end;
  if (facts.proves(fits) || (!has_index(value) && assume_(fits))) return simple;
  return mod(value - lowest, end - lowest) + lowest;
}

Formula Formulas::finish(const Expr& formula, const Value& value) const {
  Formula result;
  const Shape shape = simplify(graph_.facts(), value.shape());
  const std::optional<std::vector<Shape>> listed = positions(shape);
  if (!has_index(formula)) {
    result = wrap(formula, value.dtype(), graph_.facts());
  } else if (listed && formula->size > 8) {
    // Listing the elements one by one drops whatever the formula says of other positions.
    std::vector<Expr> elements;
    for (const Shape& position : *listed) {
      elements.push_back(wrap(at_index(formula, position), value.dtype(), graph_.facts()));
    }
    result = from_list(shape, elements);
  }
  if (!result) result = wrap(formula, value.dtype(), index_facts(graph_.facts(), shape));
  return (*result)->size <= kMaxFormulaSize ? result : std::nullopt;
}

}  // namespace anyshape
