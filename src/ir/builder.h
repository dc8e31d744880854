#pragma once

#include <initializer_list>

#include "ir/formulas.h"
#include "ir/graph.h"

namespace anyshape {

/// The way that one graph takes at each fork, where sizes decide a rank and one graph cannot serve
/// both.
struct Forks {
  std::vector<bool> taken;  // A fork past the end of this is taken as true, and appended.
  size_t passed = 0;
};

/// Composes primitives into the operations that front ends and passes think in. Broadcasting,
/// indexing and the checks they need live here, once.
///
/// Axes are already in range and non-negative. A mistake that no size can fix throws Error.
class Builder {
 public:
  /// With `may_assume`, the graph is specialised to what is nearly always so, and records it.
  explicit Builder(Graph& graph, bool may_assume = false, Forks* forks = nullptr);

  Graph& graph() const { return graph_; }
  const sym::Facts& facts() const { return graph_.facts(); }
  Formulas& formulas() { return formulas_; }
  /// Labels the nodes and checks that follow.
  void set_origin(std::string origin) { origin_ = std::move(origin); }
  const std::string& origin() const { return origin_; }

  template <class T>
  Value* add(T op, const std::vector<Value*>& inputs = {}) {
    return graph_.add(std::make_unique<T>(std::move(op)), inputs, origin_)->output();
  }

  /// The node's primitive and origin, on other operands.
  Value* add_like(const Node& node, const std::vector<Value*>& inputs) {
    return graph_.add(clone(node.op()), inputs, node.origin())->output();
  }

  // Sizes (builder.cpp)

  /// The shape, restated with all that is known by now.
  Shape dims(const Value* x) const { return simplify(facts(), x->shape()); }
  /// Makes each call check the condition. See Check for `problem` and `values`.
  void require(const sym::Bool& condition, std::string problem, Shape values = {});
  /// Whether the condition may be taken as true. If not, the caller builds the general form.
  bool assume(const sym::Bool& condition);
  /// Whether this graph is for calls where the condition holds. Another graph is built for the
  /// rest. Nothing inside a function. See compose/forks.h for a condition that depends on data.
  std::optional<bool> fork(const sym::Bool& condition);
  /// The size, under a name of its own if it is too long to build on.
  sym::Int shorten(const sym::Int& size);
  /// The elements of an integer tensor of fixed shape. Those that depend on data are read from it.
  /// A vector whose length varies forks the graph.
  Shape sizes_of(Value* x);
  /// The value of a bool scalar.
  sym::Bool condition_of(Value* x);

  Value* constant(Tensor value);
  Value* scalar(double value, DType dtype);
  Value* size(const sym::Expr& value, DType dtype = DType::i64);
  /// An int64 vector.
  Value* sizes(const Shape& values);
  Value* iota(const sym::Int& count);
  /// Each element is its own position along the axis.
  Value* positions(const Shape& shape, int64_t axis);
  Value* filled(const Shape& shape, double value, DType dtype) {
    return broadcast_to(scalar(value, dtype), shape);
  }

  // Layout (build_layout.cpp)

  Value* view(Value* x, Shape shape, Shape index);
  Value* reshape(Value* x, Shape shape);
  /// A reshape that is already known to keep the number of elements.
  Value* reinterpret(Value* x, Shape shape);
  /// Axis k of the result is axis order[k] of x.
  Value* transpose(Value* x, const std::vector<int64_t>& order);
  Value* move_axis(Value* x, int64_t from, int64_t to);
  /// `axes` are axes of the result.
  Value* unsqueeze(Value* x, const std::vector<int64_t>& axes);
  Value* squeeze(Value* x, const std::vector<int64_t>& axes);
  /// The caller has made sure that the elements exist.
  Value* slice(Value* x, int64_t axis, const sym::Int& start, const sym::Int& count,
               const sym::Int& step = 1);
  Value* concat(std::vector<Value*> parts, int64_t axis);
  Value* flip(Value* x, int64_t axis) { return slice(x, axis, x->dim(axis) - 1, x->dim(axis), -1); }
  /// As numpy.tile, with one count for each axis.
  Value* tile(Value* x, const Shape& counts);
  /// Repeats each element along an axis in place.
  Value* repeat_each(Value* x, int64_t axis, const sym::Int& times);
  /// Repeats each key or value head for the query heads that share it.
  Value* repeat_heads(Value* x, int64_t axis, const sym::Int& heads);
  /// Requires that the lengths add up.
  std::vector<Value*> split(Value* x, int64_t axis, const Shape& lengths);
  /// A shape in which one size may be -1, and then takes the elements that are left.
  Value* reshape_inferring(Value* x, Shape shape);

  /// The first position and the count that Python's start:end:step picks from `size` elements.
  std::pair<sym::Int, sym::Int> slice_bounds(const sym::Int& size, const sym::Int& start,
                                             const sym::Int& end, const sym::Int& step);
  /// x[start:end:step] along an axis.
  Value* slice_clamped(Value* x, int64_t axis, const sym::Int& start, const sym::Int& end,
                       const sym::Int& step);

  // Broadcasting (build_broadcast.cpp)

  Shape broadcast_shapes(const Shape& a, const Shape& b);
  /// Broadcasts x and the shape against each other.
  Value* expand(Value* x, const Shape& shape);
  /// Broadcasts x alone.
  Value* broadcast_to(Value* x, const Shape& shape);

  // Arithmetic (build_math.cpp)

  Value* apply(Fn fn, std::vector<Value*> operands);
  Value* apply(Fn fn, Value* a, double b) { return apply(fn, {a, scalar(b, a->dtype())}); }
  Value* cast(Value* x, DType to);
  /// A 16-bit float as float32, which is what arithmetic on it is done in. Any other type as it is.
  Value* widen(Value* x);
  /// The axes stay, with size 1.
  Value* reduce(Fn fn, Value* x, std::vector<int64_t> axes);
  Value* mean(Value* x, const std::vector<int64_t>& axes);
  /// The sum of squared deviations over (count - correction).
  Value* variance(Value* x, const std::vector<int64_t>& axes, double correction);
  Value* log_softmax(Value* x, const std::vector<int64_t>& axes);
  Value* log_sum_exp(Value* x, const std::vector<int64_t>& axes);
  /// Gives each group of channels, in each example, a mean of 0 and a variance of 1.
  Value* normalize_groups(Value* x, const sym::Int& groups, double epsilon);
  /// Keeps the elements on and above, or on and below, a diagonal of the last two axes.
  Value* triangle(Value* x, Value* diagonal, bool upper);
  /// As numpy.matmul.
  Value* matmul(Value* a, Value* b);
  /// Applies a RowOp over the axes [begin, end) taken together.
  template <class T>
  Value* over_axes(T op, Value* x, int64_t begin, int64_t end) {
    return restore_axes(add(std::move(op), {axes_as_row(x, begin, end)}), dims(x), begin);
  }

  // Indexing (build_indexing.cpp)

  // A negative index counts from the end if `wraps`, and is an error if not.

  /// As numpy.take.
  Value* take(Value* x, Value* indices, int64_t axis, bool wraps = true);
  /// As torch.gather.
  Value* take_along(Value* x, Value* indices, int64_t axis, bool wraps = true);
  /// x[..., i, j, ...] for index tensors of one shape, whose first `batch` axes are those of x.
  Value* index(Value* x, const std::vector<Value*>& indices, int64_t batch);

  /// A result of `shape` that reads x as scatter() would write it.
  Value* gather(Value* x, const Shape& shape, const Shape& index,
                const std::vector<Value*>& indices, bool wraps = true);
  /// x with `updates` written to it. See Scatter. `indices` has an entry for each axis of x: null,
  /// or a tensor that broadcasts to the updates' shape.
  Value* scatter(Value* x, Value* updates, Shape index, const std::vector<Value*>& indices, Fn fn,
                 bool wraps = true);
  /// As torch.scatter, with updates of the indices' shape.
  Value* put_along(Value* x, Value* indices, Value* updates, int64_t axis, Fn fn,
                   bool wraps = true);
  /// x, with the elements that `make_view(x)` shows replaced by `updates`. `make_view` may use
  /// views and reshapes.
  Value* assign(Value* x, const std::function<Value*(Value*)>& make_view, Value* updates);

 private:
  sym::Int broadcast_dims(const sym::Int& a, const sym::Int& b);
  Value* stretch(Value* x, const Shape& shape);

  Value* as_indices(Value* x);
  void require_within(const Value* x, const Value* indices, int64_t axis);
  Value* axes_as_row(Value* x, int64_t begin, int64_t end);
  Value* restore_axes(Value* rows, const Shape& shape, int64_t begin);

  Graph& graph_;
  bool may_assume_;
  Forks* forks_;
  std::string origin_;
  Formulas formulas_;
  std::unordered_map<const Value*, Shape> read_sizes_;
  sym::ExprMap<sym::Int> short_names_;
  sym::ExprMap<Shape> broadcast_sources_;  // The dims that each broadcast dim is known to cover.
};

}  // namespace anyshape
