#include "plan/size_program.h"

#include <array>

#include "base/error.h"
#include "symbolic/text.h"

namespace anyshape {

SizeProgram::SizeProgram(const Graph& graph) : facts_(graph.facts()), stages_(1) {
  static const Check kDeclared{.origin = "A function",
                               .problem = "got an input of another shape than it declares"};
  for (const Graph::Input& input : graph.inputs()) {
    std::vector<Register>& axes = input_axes_.emplace_back();
    for (const sym::Int& dim : input.symbol ? Shape{*input.symbol} : input.declared.shape) {
      axes.push_back(new_register());
      if (dim.is_constant() ||
          (dim.kind() == sym::Kind::symbol && registers_.emplace(dim, axes.back()).second))
        continue;
      const sym::Int given = sym::symbol(fmt::format("$given{}", axes.back()));
      registers_[given] = axes.back();
      stages_[0].checks.emplace_back(compile(given == dim), &kDeclared);
    }
  }
  for (const Sizes::Rule& rule : graph.sizes().rules()) {
    if (rule.kind == Sizes::Rule::Kind::read) {
      stages_.emplace_back().read = registers_[rule.symbol] = new_register();
    } else if (rule.kind == Sizes::Rule::Kind::define) {
      registers_[rule.symbol] = compile(rule.definition);
    } else {
      const sym::Bool& condition = rule.check.condition;
      stages_[facts_.stage(condition)].checks.emplace_back(compile(condition), &rule.check);
    }
  }
}

SizeProgram::Register SizeProgram::new_register(sym::Wide initial) {
  initial_.registers.push_back(initial);
  return initial_.registers.size() - 1;
}

SizeProgram::Register SizeProgram::compile(const sym::Expr& e) {
  if (const auto found = registers_.find(e); found != registers_.end()) return found->second;
  if (e.is_constant()) return registers_[e] = new_register(e->value);
  if (e.kind() == sym::Kind::symbol) fail("The size {} is used before it is defined.", sym::Int(e));

  const int stage = facts_.stage(e);
  const auto emit = [&](sym::Kind kind, Register a, Register b, Register c) {
    stages_[stage].steps.push_back({kind, new_register(), a, b, c});
    ++step_count_;
    return stages_[stage].steps.back().result;
  };
  const Register zero = compile(sym::Int(0));
  std::vector<Register> operands;
  for (size_t i = 0; i < e->args.size(); ++i) {
    operands.push_back(compile(e.arg(i)));
    if (e.kind() == sym::Kind::sum && e->coefficients[i] != 1) {
      operands[i] =
          emit(sym::Kind::product, operands[i], compile(sym::Int(e->coefficients[i])), zero);
    }
  }
  if (e.kind() == sym::Kind::sum && e->value != 0) operands.push_back(compile(sym::Int(e->value)));

  if (e.kind() == sym::Kind::select || (operands.size() == 1 && e.kind() != sym::Kind::sum)) {
    operands.resize(3, zero);
    return registers_[e] = emit(e.kind(), operands[0], operands[1], operands[2]);
  }
  Register result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = emit(e.kind(), result, operands[i], zero);
  return registers_[e] = result;
}

Slot SizeProgram::export_value(const sym::Expr& e, bool must_fit) {
  const auto [entry, is_new] = (must_fit ? size_slots_ : address_slots_)
                                   .try_emplace(e, static_cast<Slot>(initial_.slots.size()));
  if (!is_new) return entry->second;
  const bool is_fixed = e.is_constant() && sym::fits_int64(e->value);
  initial_.slots.push_back(is_fixed ? static_cast<int64_t>(e->value) : 0);
  if (!is_fixed)
    stages_[facts_.stage(e)].exports.push_back({compile(e), entry->second, must_fit, e});
  return entry->second;
}

std::vector<Slot> SizeProgram::sizes(const Shape& shape) {
  std::vector<Slot> slots;
  for (const sym::Int& dim : shape) slots.push_back(size(dim));
  return slots;
}

size_t SizeProgram::add_input(const Shape& symbols) {
  std::vector<Register>& axes = input_axes_.emplace_back();
  for (const sym::Int& symbol : symbols) axes.push_back(registers_[symbol] = new_register());
  return input_axes_.size() - 1;
}

SizeProgram::State SizeProgram::make_state() const { return initial_; }

void SizeProgram::bind_input(size_t input, std::span<const int64_t> dims, State& state) const {
  for (size_t axis = 0; axis < dims.size(); ++axis)
    state.registers[input_axes_[input][axis]] = dims[axis];
}

void SizeProgram::bind_read(int stage, int64_t value, State& state) const {
  state.registers[stages_[stage].read] = value;
}

const Check* SizeProgram::run(int stage, State& state) const {
  sym::Wide* r = state.registers.data();
  // No step can trap, so all of them may run before the checks that they rely on.
  for (const Step& step : stages_[stage].steps)
    r[step.result] = sym::apply(step.kind, r[step.a], r[step.b], r[step.c]);
  for (const auto& [condition, check] : stages_[stage].checks) {
    if (r[condition] != 1) return check;
  }
  for (const Export& value : stages_[stage].exports) {
    const bool fits = sym::fits_int64(r[value.from]);
    if (!fits && value.must_fit)
      fail("The size {} overflows or divides by zero.", sym::to_string(value.source));
    state.slots[static_cast<size_t>(value.to)] = fits ? static_cast<int64_t>(r[value.from]) : 0;
  }
  return nullptr;
}

sym::ExprMap<sym::Wide> SizeProgram::symbol_values(const State& state) const {
  sym::ExprMap<sym::Wide> values;
  for (const auto& [e, index] : registers_) {
    if (e.kind() == sym::Kind::symbol) values[e] = state.registers[index];
  }
  return values;
}

}  // namespace anyshape
