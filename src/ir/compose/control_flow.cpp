#include "ir/compose/control_flow.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

using sym::Int;

/// Makes functions of some operands. A function takes the sizes that the operands depend on as
/// inputs of the same names, so that a size inside it means what it does outside.
class Closure {
 public:
  /// A result and one of its axes.
  using Axis = std::pair<size_t, int64_t>;

  Closure(Builder& b, std::vector<Value*> fixed, std::vector<Value*> state)
      : b_(b), fixed_(std::move(fixed)), state_(std::move(state)) {
    for (Value* x : fixed_) {
      for (const sym::Expr& element : formulas_of(x)) capture(element);
    }
    for (const auto* values : {&fixed_, &state_}) {
      for (const Value* x : *values)
        std::ranges::for_each(b.dims(x), [&](const Int& dim) { capture(dim); });
    }
  }

  /// What a node passes to the functions, after its condition.
  std::vector<Value*> operands(Value* condition) const {
    std::vector<Value*> values{b_.cast(b_.reshape(condition, {}), DType::boolean)};
    for (const Int& symbol : symbols_) values.push_back(b_.size(symbol));
    std::ranges::copy_if(fixed_, std::back_inserter(values),
                         [&](Value* x) { return is_passed(x); });
    values.insert(values.end(), state_.begin(), state_.end());
    return values;
  }

  /// The parameters are (state..., fixed...). The axes of the state in `varying` may have any size.
  Function build(const BuildFunction& body, const std::set<Axis>& varying = {}) const {
    Function function{std::make_shared<Graph>()};
    Graph& graph = *function.graph;
    Builder inner(graph);
    inner.set_origin(b_.origin());
    const auto next_name = [&] { return fmt::format("x{}", graph.inputs().size()); };
    for (const Int& symbol : symbols_) graph.add_size_input(next_name(), symbol);

    std::vector<Value*> parameters(state_.size());
    for (Value* x : fixed_)
      parameters.push_back(is_passed(x) ? graph.add_input(next_name(), {x->dtype(), b_.dims(x)})
                                        : rebuild(inner, x));
    for (size_t i = 0; i < state_.size(); ++i) {
      Shape shape = b_.dims(state_[i]);
      for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        if (varying.contains({i, axis}))
          shape[axis] = graph.sizes().unused_symbol(fmt::format("state{}.{}.", i, axis));
      }
      parameters[i] = graph.add_input(next_name(), {state_[i]->dtype(), shape});
    }
    for (const Int& symbol : symbols_) {
      const sym::Range range = intersect(b_.facts().range(symbol), sym::Range::int64());
      inner.require(symbol >= range.lo && symbol <= range.hi, "has the size {}", {symbol});
    }
    graph.set_outputs(body(inner, parameters));
    graph.simplify_sizes();
    return function;
  }

  /// Whether a size inside a function is one that the caller knows too.
  bool is_outer(const Int& size) const {
    return std::ranges::all_of(sym::symbols_of(size),
                               [&](const Int& symbol) { return is_captured(symbol); });
  }

 private:
  /// The elements of a scalar or a list of integers that depends on sizes alone. Else none.
  std::vector<sym::Expr> formulas_of(const Value* x) const {
    const bool is_list = x->rank() == 1 && x->dtype() == DType::i64;
    const auto positions =
        x->rank() == 0 || is_list ? Formulas::positions(x->shape()) : std::nullopt;
    const std::optional<sym::Expr> formula = positions ? b_.formulas().of(x) : std::nullopt;
    std::vector<sym::Expr> elements;
    for (size_t i = 0; formula && i < positions->size(); ++i)
      elements.push_back(b_.facts().simplify(at_index(*formula, (*positions)[i])));
    return elements;
  }

  // Sizes and weights are made again inside, where they can be folded and packed.
  bool is_passed(const Value* x) const {
    return x->made_by<Constant>() == nullptr && formulas_of(x).empty();
  }
  Value* rebuild(Builder& inner, const Value* x) const {
    if (const auto* constant = x->made_by<Constant>()) return inner.constant(constant->value);
    const std::vector<sym::Expr> elements = formulas_of(x);
    return x->rank() == 0 ? inner.size(elements[0], x->dtype())
                          : inner.sizes(Shape(elements.begin(), elements.end()));
  }

  bool is_captured(const Int& symbol) const {
    return std::ranges::any_of(symbols_, [&](const Int& known) { return same(known, symbol); });
  }
  void capture(const sym::Expr& e) {
    for (const Int& symbol : sym::symbols_of(e)) {
      if (!is_captured(symbol)) symbols_.push_back(symbol);
    }
  }

  Builder& b_;
  std::vector<Value*> fixed_;
  std::vector<Value*> state_;
  Shape symbols_;
};

/// Appends a dim of a result: the known size, or else a new symbol.
void add_dim(Builder& b, Control& op, const std::optional<Int>& known) {
  op.dims.push_back(known.value_or(b.graph().sizes().unused_symbol("u")));
  op.defines.push_back(known ? Int(0) : op.dims.back());
  if (!known) b.graph().sizes().declare_read(op.dims.back());
}

std::vector<Value*> add_control(Builder& b, std::unique_ptr<Control> op,
                                const std::vector<Value*>& operands) {
  const Node* node = b.graph().add(std::move(op), operands, b.origin());
  for (const Int& symbol : node->op().defined_symbols())
    b.require(symbol >= 0, "gave the size {}", {symbol});
  std::vector<Value*> results;
  for (const auto& result : node->outputs()) results.push_back(result.get());
  return results;
}

/// Such lists are often shapes. Merged, their length would be data, and could decide no rank.
bool are_lists_of_other_lengths(const Closure& closure, const Value* a, const Value* b) {
  return a->dtype() == DType::i64 && a->rank() == 1 && !same(a->dim(0), b->dim(0)) &&
         closure.is_outer(a->dim(0)) && closure.is_outer(b->dim(0));
}

void expect_alike(const Value* a, const Value* b, std::string_view what) {
  if (a->dtype() != b->dtype() || a->rank() != b->rank()) {
    fail("{} {} and {}, which differ in type or rank.", what, to_string(a->type()),
         to_string(b->type()));
  }
}

}  // namespace

std::vector<Value*> choose(Builder& b, Value* condition, const std::vector<Value*>& operands,
                           const BuildFunction& then_branch, const BuildFunction& else_branch) {
  const auto formula = b.formulas().of(b.cast(b.reshape(condition, {}), DType::boolean));
  const auto inlined = [&](bool holds) { return (holds ? then_branch : else_branch)(b, operands); };
  if (const sym::Answer answer =
          formula ? b.facts().ask(sym::Bool(*formula)) : sym::Answer::unknown;
      answer != sym::Answer::unknown) {
    return inlined(answer == sym::Answer::yes);
  }
  const Closure closure(b, operands, {});
  const std::vector<Value*> passed = closure.operands(condition);
  auto op = std::make_unique<If>();
  const auto can_merge = [&](const Value* x, const Value* y) {
    return x->rank() == y->rank() && !are_lists_of_other_lengths(closure, x, y);
  };
  std::exception_ptr error;
  try {
    op->then_branch = closure.build(then_branch);
    op->else_branch = closure.build(else_branch);
  } catch (const Error&) {
    error = std::current_exception();  // A branch may make sense only where its condition holds.
  }
  if (error || !std::ranges::equal(op->then_branch.graph->outputs(),
                                   op->else_branch.graph->outputs(), can_merge)) {
    const bool may_fork = formula && b.facts().stage(b.facts().simplify(*formula)) == 0;
    if (const std::optional<bool> holds = may_fork ? b.fork(sym::Bool(*formula)) : std::nullopt)
      return inlined(*holds);
    if (error) std::rethrow_exception(error);
  }
  const std::vector<Value*>& first = op->then_branch.graph->outputs();
  const std::vector<Value*>& second = op->else_branch.graph->outputs();
  if (first.size() != second.size())
    fail("Its branches give {} and {} results.", first.size(), second.size());
  for (size_t i = 0; i < first.size(); ++i) {
    expect_alike(first[i], second[i], "Its branches give");
    for (int64_t axis = 0; axis < first[i]->rank(); ++axis) {
      const Int& size = first[i]->dim(axis);
      add_dim(b, *op,
              same(size, second[i]->dim(axis)) && closure.is_outer(size) ? std::optional(size)
                                                                         : std::nullopt);
    }
  }
  return add_control(b, std::move(op), passed);
}

std::vector<Value*> repeat(Builder& b, Value* condition, const std::vector<Value*>& state,
                           const std::vector<Value*>& fixed, const BuildFunction& body) {
  return try_repeat(b, condition, state, fixed, body, {{}, [] { return false; }}).value();
}

std::optional<std::vector<Value*>> try_repeat(Builder& b, Value* condition,
                                              const std::vector<Value*>& state,
                                              const std::vector<Value*>& fixed,
                                              const BuildFunction& body, const LoopHints& hints) {
  const Closure closure(b, fixed, state);
  const std::vector<Value*> passed = closure.operands(condition);
  auto op = std::make_unique<While>();
  // Each size is taken to stay as it is, until a body built on that shows otherwise.
  std::set<Closure::Axis> varying;
  for (const size_t i : hints.resized) {
    for (int64_t axis = 0; axis < state[i]->rank(); ++axis) varying.insert({i, axis});
  }
  for (bool is_settled = false; !is_settled;) {
    op->body = closure.build(body, varying);
    if (hints.is_stale()) return std::nullopt;
    const Graph& graph = *op->body.graph;
    if (graph.outputs().size() <= state.size())
      fail("Its body does not give a condition and {} values.", state.size());
    is_settled = true;
    for (size_t i = 0; i < state.size(); ++i) {
      const Value* next = graph.outputs()[i + 1];
      expect_alike(state[i], next, "Its state goes between");
      for (int64_t axis = 0; axis < next->rank(); ++axis) {
        if (!graph.facts().proves_equal(next->dim(axis), b.dims(state[i])[axis]) &&
            varying.insert({i, axis}).second)
          is_settled = false;
      }
    }
  }
  for (size_t i = 0; i < state.size(); ++i) {
    for (int64_t axis = 0; axis < state[i]->rank(); ++axis) {
      add_dim(b, *op,
              varying.contains({i, axis}) ? std::nullopt : std::optional(state[i]->dim(axis)));
    }
  }
  for (const Value* value : std::span(op->body.graph->outputs()).subspan(1 + state.size())) {
    ++op->collected;
    add_dim(b, *op, std::nullopt);
    for (const Int& size : value->shape())
      add_dim(b, *op, size.is_constant() ? std::optional(size) : std::nullopt);
  }
  return add_control(b, std::move(op), passed);
}

}  // namespace anyshape
