#include "passes/token_spans.h"

#include <algorithm>

#include "ir/compose/term.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/edit_region.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

Value* ranges_of(const Picker& picker) {
  return operand_for(*picker.node, AttentionParts::of(*picker.node).value().ranges);
}

/// A stretch of positions for each example. Both ends are [examples, 1].
struct Stretch {
  Term begin;
  Term end;

  Stretch joined(const Stretch& other) const {
    return {begin(Fn::min, other.begin), end(Fn::max, other.end)};
  }
};

class SpanFinder {
 public:
  SpanFinder(Builder& b, const RowsRead& rows)
      : b_(b),
        rows_(rows),
        shape_{rows.tokens().examples, rows.tokens().length},
        positions_(b, b.positions(shape_, 1)),
        length_(b, b.size(shape_[1])) {}

  const Term& positions() const { return positions_; }
  Term holds(const Stretch& span) const {
    return (span.begin <= positions_)(Fn::logical_and, positions_ < span.end);
  }

  Stretch find(const std::vector<Value*>& inputs) {
    Term is_read(b_, b_.filled(shape_, 0, DType::boolean));
    for (Value* input : inputs) is_read = is_read(Fn::logical_or, has_nan(input));
    std::vector<Value*> among_packed;
    std::vector<Value*> from_others;
    for (const Picker& picker : rows_.pickers()) {
      if (picker.kind != Picker::Kind::keys) {
        is_read = is_read(Fn::logical_or, picked(picker));
        continue;
      }
      auto& list = rows_.packed(picker.node->output()) != nullptr ? among_packed : from_others;
      if (std::ranges::count(list, ranges_of(picker)) == 0) list.push_back(ranges_of(picker));
    }

    Stretch span = around(is_read, {positions_, positions_ + 1});
    for (Value* ranges : from_others) span = span.joined(over_all(ranges, true));
    // No example is left empty, so that each has a row to stand for those that are left out.
    span.end = span.end(Fn::max, length_(Fn::min, 1));
    span.begin = span.begin(Fn::min, (span.end - 1)(Fn::max, 0));
    if (among_packed.empty()) return span;

    const Stretch grown = with_keys(span, among_packed);
    const Stretch again = with_keys(grown, among_packed);
    // Under a sliding window it would go on growing.
    const Term is_closed = (again.end - again.begin)(Fn::equal, grown.end - grown.begin);
    return {where(is_closed, grown.begin, 0), where(is_closed, grown.end, length_)};
  }

 private:
  Term has_nan(Value* x) const {
    Value* zeros = b_.apply(Fn::mul, b_.widen(x), 0);
    return Term(b_, b_.reinterpret(b_.reduce(Fn::add, zeros, all_axes(x->rank())), {}))(Fn::is_nan);
  }

  /// [examples, length]
  Term picked(const Picker& picker) const {
    const Node& node = *picker.node;
    Shape index = picker.axes.index;
    if (picker.kind == Picker::Kind::indices) return picked_by_gather(node, picker.axes);
    if (picker.kind == Picker::Kind::position) {
      const sym::Int& position = node.as<View>()->index[same(index[0], index_symbol(1)) ? 0 : 1];
      return positions_(Fn::equal, {b_, b_.size(position)});
    }
    if (picker.kind == Picker::Kind::condition) {
      const Term condition(b_, b_.view(node.input(0), shape_, index));
      return picker.operand == 1 ? condition : !condition;
    }
    if (node.as<MatMul>() != nullptr) std::swap(index.end()[-2], index.back());
    return Term(b_, b_.view(node.input(1 - picker.operand), shape_, index)).to(DType::boolean);
  }

  /// The table's first two axes are the tokens. With one index, the second is the result's first.
  Term picked_by_gather(const Node& gather, const TokenAxes& axes) const {
    const bool is_batch_first = !same(axes.index[0], index_symbol(1));
    const Shape order = is_batch_first ? shape_ : Shape{shape_[1], shape_[0]};
    std::vector<Value*> indices(2);
    Shape shape(gather.output()->rank(), 1);
    for (size_t i = 1; i < gather.inputs().size(); ++i) {
      indices[i - 1] = without_repeats(b_, gather.input(i), std::ssize(shape));
      shape = b_.broadcast_shapes(shape, indices[i - 1]->shape());
    }
    if (indices[1] == nullptr) shape[0] = shape_[0];
    b_.set_origin(gather.origin());
    Value* marks =
        b_.scatter(b_.filled(order, 0, DType::boolean), b_.filled(shape, 1, DType::boolean),
                   {0, indices[1] == nullptr ? index_symbol(0) : 0}, indices, Scatter::kReplace,
                   gather.as<Gather>()->wraps);
    return {b_, is_batch_first ? marks : b_.transpose(marks, {1, 0})};
  }

  /// What covers the stretches of those tokens for which `counts` holds.
  Stretch around(const Term& counts, const Stretch& each) const {
    return {{b_, b_.reduce(Fn::min, where(counts, each.begin, length_).value(), {1})},
            {b_, b_.reduce(Fn::max, where(counts, each.end, 0).value(), {1})}};
  }

  /// What covers the ranges of all heads, as [examples, queries], or of all queries too.
  Stretch over_all(Value* ranges, bool with_queries) const {
    const int64_t last = ranges->rank() - 1;
    const auto side = [&](Fn fn, int64_t column) {
      Value* ends = without_repeats(b_, b_.slice(ranges, last, column, 1), last);
      ends = b_.reduce(fn, ends, axes_between(1, with_queries ? last : last - 1));
      return Term(b_, b_.reinterpret(ends, {ends->dim(0), ends->dim(-2)}));
    };
    return {side(Fn::min, 0), side(Fn::max, 1)};
  }

  Stretch with_keys(const Stretch& span, const std::vector<Value*>& all_ranges) const {
    Stretch grown = span;
    for (Value* ranges : all_ranges)
      grown = grown.joined(around(holds(span), over_all(ranges, false)));
    return grown;
  }

  Builder& b_;
  const RowsRead& rows_;
  Shape shape_;
  Term positions_;
  Term length_;
};

}  // namespace

std::vector<Value*> list_conditions(const RowsRead& rows) {
  std::vector<Value*> conditions;
  for (const Picker& picker : rows.pickers()) {
    const std::vector<Value*>& inputs = picker.node->inputs();
    if (picker.kind == Picker::Kind::keys) conditions.push_back(ranges_of(picker));
    if (picker.kind == Picker::Kind::condition) conditions.push_back(inputs[0]);
    if (picker.kind == Picker::Kind::weights) conditions.push_back(inputs[1 - picker.operand]);
    if (picker.kind == Picker::Kind::indices)
      conditions.insert(conditions.end(), inputs.begin() + 1, inputs.end());
  }
  return conditions;
}

TokenSpans::TokenSpans(Builder& b, const RowsRead& read, const std::vector<Value*>& inputs) {
  const std::string origin = "Removing padding";
  b.set_origin(origin);
  SpanFinder finder(b, read);
  const Stretch span = finder.find(inputs);
  b.set_origin(origin);

  const Term lengths = span.end - span.begin;
  const Term first = Term(b, b.over_axes(Scan(), lengths.value(), 0, 1)) - lengths;
  spans = b.concat({span.begin.value(), span.end.value(), first.value()}, 1);
  const Term holds = finder.holds(span);
  is_kept = holds.value();
  rows = (first + where(holds, finder.positions() - span.begin, 0)).value();

  const sym::Int all = read.tokens().examples * read.tokens().length;
  count = b.graph().sizes().unused_symbol("tokens");
  b.graph().sizes().declare_read(count);
  b.graph().add(std::make_unique<ReadSize>(count),
                {b.reinterpret(b.reduce(Fn::add, lengths.value(), {0}), {})}, origin);
  b.require(count >= 0 && count <= all, "counted {} tokens of {}", {count, all});
  count = b.facts().simplify(count);
  sources = b.add(ArgNonzero(count), {b.reinterpret(is_kept, {all})});
}

}  // namespace anyshape
