#pragma once

#include "base/error.h"
#include "frontend/torch/program.h"
#include "ir/axes.h"
#include "ir/compose/term.h"

namespace anyshape::torch {

/// A converter does not take this use of its operator. Unlike other errors, this one says nothing
/// against the model.
class Declined : public Error {
 public:
  using Error::Error;
};

[[noreturn]] inline void decline(const std::string& reason) { throw Declined(reason); }

/// A Python int, float or bool.
Value* number_value(Builder& b, const sym::Expr& number);

/// One operator of the program, as a converter sees it. Numbers are scalar values like any other:
/// Builder::sizes_of turns them back into size expressions.
///
/// Converters throw Error or Declined with a sentence that starts with "It".
class AtenNode {
 public:
  /// An argument by its name in the operator's schema, or by its position.
  struct Key {
    // NOLINTBEGIN(google-explicit-constructor)
    Key(const char* name) : name(name) {}
    Key(int position) : position(position) {}
    // NOLINTEND(google-explicit-constructor)
    std::string_view name = {};
    int position = -1;
  };
  using Values = std::unordered_map<std::string, Value*>;

  /// `values` holds what each name among the arguments stands for.
  AtenNode(const NodeDef& def, const GraphDef& graph, Values values, Builder& b)
      : def_(&def),
        graph_(&graph),
        values_(std::move(values)),
        b_(&b),
        was_read_(std::make_shared<std::vector<bool>>(def.arguments.size())) {}

  const NodeDef& def() const { return *def_; }
  /// The same node with another first argument.
  AtenNode with_self(Value* self) const;

  /// Whether it is given, and is not None.
  bool has(Key key) const;
  /// Accepts arguments that cannot change the result.
  void ignore(std::initializer_list<Key> keys) const;
  const Argument& argument(Key key) const;
  Value* value_of(const Argument& argument) const;

  Value* self() const { return value(0); }
  /// A tensor or a number.
  Value* value(Key key) const { return value_of(argument(key)); }
  /// Null if it is None.
  Value* optional(Key key) const { return has(key) ? value(key) : nullptr; }
  /// Null for each None.
  std::vector<Value*> values(Key key) const;
  bool is_number(Key key) const;
  /// The argument in the type that the result is computed in.
  Term term(Key key, std::optional<double> fallback = {}) const;

  // An argument with no fallback must be present. A single number counts as a list of one.
  sym::Int size(Key key, const std::optional<sym::Int>& fallback = {}) const;
  Shape sizes(Key key, const Shape& fallback = {}) const;
  /// A list of `count` sizes, of which one may stand for all.
  Shape sizes_for_each(Key key, int64_t count, const Shape& fallback) const;
  // These must be constants.
  int64_t integer(Key key, std::optional<int64_t> fallback = {}) const;
  std::vector<int64_t> integers(Key key) const;
  bool flag(Key key, bool fallback = false) const { return integer(key, fallback ? 1 : 0) != 0; }
  double real(Key key, std::optional<double> fallback = {}) const;
  std::string_view string(Key key, std::string_view fallback = "") const;
  /// An axis of self(). A scalar has the axis 0.
  int64_t axis(Key key, std::optional<int64_t> fallback = {}) const;

  const Recorded& recorded(Key key) const { return graph_->recorded(argument(key).text); }
  const Recorded& recorded_result(size_t index = 0) const;
  size_t result_count() const { return def_->results.size(); }
  /// PyTorch's rules for types do not depend on sizes, so the recorded type is right.
  DType result_type() const { return recorded_result().dtype; }
  /// float32 for 16-bit floats, int32 for bool, and else the result's type.
  DType compute_type() const;

  /// Declines if the converter never asked for some argument, and so may have missed its meaning.
  void check_all_read() const;

 private:
  const Argument* find(Key key) const;

  const NodeDef* def_;
  const GraphDef* graph_;
  Values values_;
  Builder* b_;
  Value* self_ = nullptr;
  std::shared_ptr<std::vector<bool>> was_read_;  // Shared with copies.
};

/// The results of an operator, in the order of its schema. Each is then cast to its recorded type.
/// A null one is not supported, which matters only if something reads it.
struct Outputs {
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(Value* only) : values{only} {}
  Outputs(const Term& only) : values{only.value()} {}
  Outputs(std::vector<Value*> all = {}) : values(std::move(all)) {}
  // NOLINTEND(google-explicit-constructor)
  std::vector<Value*> values;
};

/// A scalar as a vector of one, which is how operators with an axis take it.
inline Value* with_an_axis(Builder& b, Value* x) { return x->rank() == 0 ? b.reshape(x, {1}) : x; }

}  // namespace anyshape::torch
