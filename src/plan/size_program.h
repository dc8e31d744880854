#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace anyshape {

/// Where a call finds the value of a size.
enum class Slot : uint32_t {};

/// All the size arithmetic and size checks of a graph, as one flat list of steps for each stage.
class SizeProgram {
 public:
  /// What one call works out. It is reused from call to call.
  struct State {
    std::vector<sym::Wide> registers;
    std::vector<int64_t> slots;
  };

  explicit SizeProgram(const Graph& graph);

  /// Asks for a value. A call in which it does not fit in 64 bits is an error.
  Slot size(const sym::Expr& e) { return export_value(e, true); }
  /// Asks for a stride or an offset. Those overflow only where no element uses them, and read as 0.
  Slot address(const sym::Int& e) { return export_value(e, false); }
  std::vector<Slot> sizes(const Shape& shape);
  /// Adds an input after the others, whose sizes are these new symbols. They start as 0.
  size_t add_input(const Shape& symbols);

  const sym::Facts& facts() const { return facts_; }
  size_t step_count() const { return step_count_; }
  State make_state() const;

  /// Takes the sizes of one of the graph's inputs, whose rank and fixed dims are already checked.
  /// For an input that is a size, `dims` holds its value.
  void bind_input(size_t input, std::span<const int64_t> dims, State& state) const;
  /// Takes the size from data that starts this stage.
  void bind_read(int stage, int64_t value, State& state) const;
  /// Returns the first check that fails, or null.
  const Check* run(int stage, State& state) const;

  /// The values of all symbols, for error messages.
  sym::ExprMap<sym::Wide> symbol_values(const State& state) const;

 private:
  using Register = uint32_t;
  struct Step {
    sym::Kind kind;
    Register result, a, b, c;
  };
  struct Export {
    Register from;
    Slot to;
    bool must_fit;
    sym::Expr source;
  };
  struct Stage {
    Register read = 0;
    std::vector<Step> steps;
    std::vector<std::pair<Register, const Check*>> checks;
    std::vector<Export> exports;
  };

  Register new_register(sym::Wide initial = 0);
  Register compile(const sym::Expr& e);
  Slot export_value(const sym::Expr& e, bool must_fit);

  const sym::Facts& facts_;
  std::vector<Stage> stages_;
  std::vector<std::vector<Register>> input_axes_;
  sym::ExprMap<Register> registers_;
  sym::ExprMap<Slot> size_slots_;
  sym::ExprMap<Slot> address_slots_;
  State initial_;
  size_t step_count_ = 0;
};

}  // namespace anyshape
