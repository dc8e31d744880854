#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "anyshape/tensor.h"
#include "ir/functions.h"
#include "ir/type.h"

namespace anyshape {

class Graph;
class Node;
class Value;

/// A graph with sizes of its own, unlike the body of a region.
struct Function {
  std::shared_ptr<Graph> graph;
};

/// A named field of a primitive. Printing, parsing, comparing and simplifying all work from these.
struct Attribute {
  std::string_view name;
  std::variant<bool*, int64_t*, double*, std::string*, DType*, Fn*, sym::Expr*, sym::Int*, Shape*,
               Tensor*, std::shared_ptr<Graph>*, Function*>
      field;
};

/// The operands of a node whose types are being inferred. Each `expect` throws Error.
class Operands {
 public:
  Operands(std::string_view op, std::span<Value* const> values, const sym::Facts& facts)
      : op_(op), values_(values), facts_(facts) {}

  size_t size() const { return values_.size(); }
  const Type& operator[](size_t index) const;
  const sym::Facts& facts() const { return facts_; }

  void expect(bool holds, std::string_view rule) const;
  void expect_count(size_t count) const;
  void expect_axis(int64_t axis) const;
  void expect_equal(const Shape& a, const Shape& b) const;

 private:
  std::string_view op_;
  std::span<Value* const> values_;
  const sym::Facts& facts_;
};

/// One node, as the reference evaluator runs it.
struct Call {
  const Node& node;
  std::vector<Tensor> inputs;
  sym::ExprMap<sym::Wide>& symbols;

  int64_t value(const sym::Int& size) const;
  std::vector<int64_t> values(const Shape& sizes) const;
  /// An uninitialized tensor of the first result's type.
  Tensor allocate() const;
};

/// A primitive. Its class is its whole definition: attributes, typing rule and plain meaning.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view name() const = 0;
  virtual std::vector<Attribute> attributes() { return {}; }
  virtual std::vector<Type> infer(const Operands& operands) const = 0;
  virtual std::vector<Tensor> evaluate(const Call& call) const = 0;
  /// The sizes that it takes from data. Each starts a stage.
  virtual Shape defined_symbols() const { return {}; }
};

/// The primitive of that name with default attributes, or null.
std::unique_ptr<Op> make_op(std::string_view name);
/// A copy, which shares any graphs.
std::unique_ptr<Op> clone(Op& op);

}  // namespace anyshape
