#pragma once

#include <string>
#include <vector>

#include "ir/type.h"

namespace anyshape {

/// A condition on sizes that each call checks.
struct Check {
  enum class Kind : uint8_t {
    require,  // The model needs it. A call that fails it is an error.
    assume,   // This graph needs it. A call that fails it goes to a more general graph.
    bound,    // The user asked for it.
  };
  Kind kind = Kind::require;
  sym::Bool condition = {};
  std::string origin = {};   // The model's operator, such as `Add "/embeddings/Add"`.
  std::string problem = {};  // Continues the origin. Each "{}" stands for one of `values`.
  Shape values = {};
};

/// `problem` with each "{}" replaced by `to_text` of the next value.
std::string describe(const Check& check,
                     const std::function<std::string(const sym::Int&)>& to_text);

/// The sentence for a call that fails the check with these sizes.
std::string explain_failure(const Check& check, const sym::ExprMap<sym::Wide>& values);

/// The symbols of a graph, and the rules about them in the order that a call applies them. A rule
/// was simplified with the rules before it, and never with itself or a later one.
class Sizes {
 public:
  struct Rule {
    enum class Kind : uint8_t { read, define, check };
    Kind kind;
    sym::Int symbol = {};
    sym::Int definition = {};
    Check check = {};
  };

  const sym::Facts& facts() const { return facts_; }
  const std::vector<Rule>& rules() const { return rules_; }

  /// Declares each dim that is a new symbol.
  void declare_input(const Shape& shape);
  /// Declares a symbol that a call is given, and that may be negative.
  void declare_integer(const sym::Int& symbol);
  /// Declares a symbol whose value a node will take from data.
  void declare_read(const sym::Int& symbol);
  /// Names an expression, so that those built on it stay small. The prover sees only its range.
  void define(const sym::Int& symbol, const sym::Int& definition);
  void add(Check check);

  sym::Int unused_symbol(std::string_view stem) const;

 private:
  void require_new(const sym::Int& symbol) const;

  sym::Facts facts_;
  std::vector<Rule> rules_;
  int stage_ = 0;
};

}  // namespace anyshape
