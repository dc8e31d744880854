// Interning, and the operations that work alike on every kind of expression.
#include "symbolic/expr.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "symbolic/polynomial.h"

namespace anyshape::sym {
namespace {

// Bounds the time and the stack that any walk over an expression takes.
constexpr int64_t kMaxExpressionSize = 20000;

/// Holds nodes weakly, so that a process keeps only the sizes of the engines it still has.
struct InternTable {
  std::mutex mutex;
  std::unordered_multimap<size_t, std::pair<const Node*, std::weak_ptr<const Node>>> nodes;
};

InternTable& table() {
  static auto* instance = new InternTable;  // Outlives every static expression.
  return *instance;
}

void forget(const Node* node) {
  {
    const std::lock_guard lock(table().mutex);
    auto entry = table().nodes.equal_range(node->hash).first;
    while (entry->second.first != node) ++entry;
    table().nodes.erase(entry);
  }
  delete node;
}

void derive_properties(Node& node) {
  node.hash = std::hash<std::string>()(node.name);
  const auto mix = [&](uint64_t x) {
    node.hash = (node.hash ^ x ^ (node.hash >> 29)) * 0x9e3779b97f4a7c15;
  };
  mix(static_cast<uint64_t>(node.kind));
  mix(static_cast<uint64_t>(node.value));
  for (const Wide coefficient : node.coefficients) mix(static_cast<uint64_t>(coefficient));
  node.partial =
      node.kind == Kind::truncate ||
      (node.kind == Kind::floor_div && (!node.args[1].is_constant() || node.args[1]->value == 0));
  for (const Expr& arg : node.args) {
    mix(arg->hash);
    node.size += arg->size;
    node.partial |= arg->partial;
  }
  if (node.size > kMaxExpressionSize) {
    fail("A size expression has more than {} parts.", kMaxExpressionSize);
  }
}

bool alike(const Node& a, const Node& b) {
  return a.kind == b.kind && a.value == b.value && a.name == b.name &&
         a.coefficients == b.coefficients && std::ranges::equal(a.args, b.args, ExprSame());
}

Expr constant_int(Wide value) {
  if (value == kUndefined) fail("A size does not fit in 128 bits.");
  constexpr int kCached = 66;
  static const auto* const small = [] {
    auto* constants = new std::vector<Expr>;
    for (int i = -1; i < kCached - 1; ++i) constants->push_back(intern({.value = i}));
    return constants;
  }();
  if (value >= -1 && value < kCached - 1) return (*small)[static_cast<size_t>(value + 1)];
  return intern({.value = value});
}

template <class T>
int order(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

void collect_symbols(const Expr& e, std::vector<Int>& found) {
  const auto is_it = [&](const Int& other) { return same(e, other); };
  if (e.kind() == Kind::symbol && std::ranges::none_of(found, is_it)) found.emplace_back(e);
  for (const Expr& arg : e->args) collect_symbols(arg, found);
}

}  // namespace

Expr intern(Node node) {
  derive_properties(node);
  const std::lock_guard lock(table().mutex);
  for (auto [entry, end] = table().nodes.equal_range(node.hash); entry != end; ++entry) {
    if (!alike(*entry->second.first, node)) continue;
    if (auto alive = entry->second.second.lock()) return Expr(std::move(alive));
  }
  std::shared_ptr<const Node> created(new Node(std::move(node)), forget);
  table().nodes.emplace(created->hash, std::pair(created.get(), std::weak_ptr(created)));
  return Expr(std::move(created));
}

int compare(const Expr& a, const Expr& b) {
  if (same(a, b)) return 0;
  if (a->size != b->size) return order(a->size, b->size);
  if (a->kind != b->kind) return order(a->kind, b->kind);
  if (a->name != b->name) return order(a->name, b->name);
  if (a->args.size() != b->args.size()) return order(a->args.size(), b->args.size());
  for (size_t i = 0; i < a->args.size(); ++i) {
    if (!same(a.arg(i), b.arg(i))) return compare(a.arg(i), b.arg(i));
  }
  if (a->value != b->value) return order(a->value, b->value);
  return order(a->coefficients, b->coefficients);
}

bool Expr::is_constant() const {
  return kind() == Kind::constant || kind() == Kind::truth || kind() == Kind::real_constant;
}

Int::Int(Wide value) : Expr(constant_int(value)) {}
Int::Int(const Expr& e) : Expr(e) {
  if (!is_int()) fail("Expected an integer expression.");
}
Bool::Bool(const Expr& e) : Expr(e) {
  if (!is_bool()) fail("Expected a condition.");
}
Real::Real(double value)
    : Expr(intern({.kind = Kind::real_constant, .value = encode_real(value)})) {}
Real::Real(const Expr& e) : Expr(e) {
  if (!is_real()) fail("Expected a float expression.");
}

std::optional<int64_t> Int::constant() const {
  if (kind() != Kind::constant || !fits_int64((*this)->value)) return std::nullopt;
  return static_cast<int64_t>((*this)->value);
}

Int symbol(std::string name) {
  return Int(intern({.kind = Kind::symbol, .name = std::move(name)}));
}

Expr real_step(Kind kind, std::vector<Expr> args) {
  if (std::ranges::all_of(args, &Expr::is_constant)) {
    const Wide value = apply(kind, args.front()->value, args.back()->value);
    if (kind >= Kind::real_constant) return Real(decode_real(value));
    if (kind != Kind::truncate) return Bool(value != 0);
    if (value != kUndefined) return Int(value);
  }
  return intern({.kind = kind, .args = std::move(args)});
}

Expr map_args(const Expr& e, const std::function<Expr(const Expr&)>& change) {
  std::vector<Expr> args;
  args.reserve(e->args.size());
  for (const Expr& arg : e->args) args.push_back(change(arg));
  if (std::ranges::equal(args, e->args, ExprSame())) return e;

  const auto fold = [&](auto first, auto combine) {
    for (size_t i = 1; i < args.size(); ++i) first = combine(first, decltype(first)(args[i]));
    return first;
  };
  switch (e.kind()) {
    case Kind::sum: {
      Polynomial total = Polynomial(Int(e->value));
      for (size_t i = 0; i < args.size(); ++i)
        total.add(Polynomial(Int(args[i])), e->coefficients[i]);
      return total.to_int();
    }
    case Kind::product:
      return fold(Int(args[0]), std::multiplies());
    case Kind::floor_div:
      return fold(Int(args[0]), floor_div);
    case Kind::min:
      return fold(Int(args[0]), min);
    case Kind::max:
      return fold(Int(args[0]), max);
    case Kind::select:
      return select(Bool(args[0]), Int(args[1]), Int(args[2]));
    case Kind::non_negative:
      return Int(args[0]) >= 0;
    case Kind::zero:
      return Int(args[0]) == 0;
    case Kind::negation:
      return !Bool(args[0]);
    case Kind::all:
      return fold(Bool(args[0]), std::logical_and());
    case Kind::any:
      return fold(Bool(args[0]), std::logical_or());
    default:
      return real_step(e.kind(), std::move(args));
  }
}

Expr substitute(const Expr& e, const ExprMap<Expr>& replacements) {
  if (const auto found = replacements.find(e); found != replacements.end()) return found->second;
  if (e->args.empty()) return e;
  return map_args(e, [&](const Expr& arg) { return substitute(arg, replacements); });
}

std::vector<Int> symbols_of(const Expr& e) {
  std::vector<Int> found;
  collect_symbols(e, found);
  return found;
}

Wide evaluate(const Expr& e, const ExprMap<Wide>& values) {
  if (e.is_constant()) return e->value;
  if (e.kind() == Kind::symbol) return values.at(e);
  const auto arg = [&](size_t i) { return evaluate(e.arg(i), values); };
  if (e.kind() == Kind::select) return apply(Kind::select, arg(0), arg(1), arg(2));
  if (e.kind() == Kind::sum) {
    Wide total = e->value;
    for (size_t i = 0; i < e->args.size(); ++i) {
      total = apply(Kind::sum, total, apply(Kind::product, e->coefficients[i], arg(i)));
    }
    return total;
  }
  Wide result = arg(0);
  if (e->args.size() == 1) return apply(e.kind(), result);
  for (size_t i = 1; i < e->args.size(); ++i) result = apply(e.kind(), result, arg(i));
  return result;
}

}  // namespace anyshape::sym
