#include "ir/builder.h"

#include "base/scalar.h"
#include "ir/compose/forks.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "symbolic/text.h"

namespace anyshape {

Builder::Builder(Graph& graph, bool may_assume, Forks* forks)
    : graph_(graph),
      may_assume_(may_assume),
      forks_(forks),
      formulas_(graph, [this](const sym::Bool& condition) { return assume(condition); }) {}

void Builder::require(const sym::Bool& condition, std::string problem, Shape values) {
  const sym::Bool simple = facts().simplify(condition);
  if (simple.is(true)) return;
  Check check{Check::Kind::require, simple, origin_, std::move(problem),
              simplify(facts(), std::move(values))};
  if (simple.is(false)) {
    fail("It {}.", describe(check, [](const sym::Int& e) { return sym::to_string(e); }));
  }
  graph_.sizes().add(std::move(check));
}

bool Builder::assume(const sym::Bool& condition) {
  const sym::Bool simple = facts().simplify(condition);
  if (simple.is_constant()) return simple.is(true);
  // A call picks its graph on entry, when sizes that come from data are not known yet.
  if (!may_assume_ || facts().stage(simple) > 0) return false;
  graph_.sizes().add({Check::Kind::assume, simple, origin_});
  return true;
}

std::optional<bool> Builder::fork(const sym::Bool& condition) {
  const sym::Bool simple = facts().simplify(condition);
  if (simple.is_constant()) return simple.is(true);
  if (forks_ == nullptr) return std::nullopt;
  if (forks_->passed == forks_->taken.size()) forks_->taken.push_back(true);
  const bool holds = forks_->taken[forks_->passed++];
  const bool is_on_entry = facts().stage(simple) == 0;
  graph_.sizes().add({is_on_entry ? Check::Kind::assume : Check::Kind::require,
                      holds ? simple : !simple, origin_,
                      std::string(is_on_entry ? kForkProblem : kDataForkProblem)});
  return holds;
}

sym::Int Builder::shorten(const sym::Int& size) {
  constexpr int64_t kLongest = 24;
  sym::Int simple = facts().simplify(size);
  if (simple->size <= kLongest && simple.kind() != sym::Kind::select) return simple;
  const auto [entry, is_new] = short_names_.try_emplace(simple, graph_.sizes().unused_symbol("t"));
  if (is_new) graph_.sizes().define(entry->second, simple);
  return facts().simplify(entry->second);
}

Shape Builder::sizes_of(Value* x) {
  if (is_integer(x->dtype()) && x->rank() == 1 && !dims(x)[0].is_constant())
    x = reshape(x, {fork_on_length(*this, x->dim(0), 0, kMaxForkedLength)});
  const std::optional<std::vector<Shape>> positions = Formulas::positions(dims(x));
  if (!is_integer(x->dtype()) || !positions) {
    fail("It needs a short list of integers of fixed length, but got {}.", to_string(x->type()));
  }
  const std::optional<sym::Expr> formula = formulas_.of(x);
  const auto [entry, is_new] = read_sizes_.try_emplace(x);
  for (size_t i = 0; is_new && i < positions->size(); ++i) {
    const Shape& position = (*positions)[i];
    Value* element = formula ? nullptr : cast(view(x, {}, position), DType::i64);
    // A list often holds one size from data among others that are known.
    const std::optional<sym::Expr> known =
        formula ? at_index(*formula, position) : formulas_.of(element);
    entry->second.push_back(known ? sym::Int(*known) : graph_.sizes().unused_symbol("u"));
    if (known) continue;
    graph_.sizes().declare_read(entry->second.back());
    graph_.add(std::make_unique<ReadSize>(entry->second.back()), {element}, origin_);
  }
  return simplify(facts(), entry->second);
}

sym::Bool Builder::condition_of(Value* x) {
  x = cast(reshape(x, {}), DType::boolean);
  const std::optional<sym::Expr> formula = formulas_.of(x);
  return formula ? facts().simplify(sym::Bool(*formula)) : sizes_of(cast(x, DType::i64))[0] != 0;
}

Value* Builder::constant(Tensor value) { return add(Constant(std::move(value))); }

Value* Builder::scalar(double value, DType dtype) { return size(sym::Real(value), dtype); }

Value* Builder::size(const sym::Expr& value, DType dtype) {
  const sym::Expr simple = facts().simplify(value);
  if (!simple.is_constant() || !sym::fits_int64(simple->value)) return add(Size(simple, dtype));
  Tensor tensor(dtype, {});
  Size::store(simple->value, simple.is_real(), dtype, tensor.data());
  return constant(tensor);
}

Value* Builder::sizes(const Shape& values) {
  if (values.empty()) return constant(Tensor(DType::i64, {0}));
  std::vector<Value*> parts;
  for (const sym::Int& value : values) parts.push_back(view(size(value), {1}, {}));
  return concat(parts, 0);
}

Value* Builder::iota(const sym::Int& count) { return add(Iota(facts().simplify(count))); }

Value* Builder::positions(const Shape& shape, int64_t axis) {
  return view(iota(shape[axis]), shape, {index_symbol(axis)});
}

}  // namespace anyshape
