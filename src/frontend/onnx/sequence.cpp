#include "frontend/onnx/sequence.h"

#include <algorithm>

#include "base/error.h"
#include "ir/axes.h"
#include "ir/compose/term.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

Value* flat(Builder& b, Value* x) { return b.reshape(x, {sym::product(x->shape())}); }

Int reduced(Builder& b, Fn fn, Value* vector) {
  return b.sizes_of(b.reshape(b.reduce(fn, vector, {0}), {}))[0];
}

/// For sizes read back from a packed sequence. They are right, but the prover cannot know it.
void restate(Builder& b, const sym::Bool& condition) {
  b.require(condition, "got a sequence whose sizes do not match its data");
}

[[noreturn]] void refuse_empty() {
  throw NoElement("It needs an element, but its sequence is empty.");
}

const SharedDims& shared_of(const Packed& packed) {
  if (!packed.shared) refuse_empty();
  return *packed.shared;
}

Value* shape_table(Builder& b, const Packed& packed) {
  return b.reshape(packed.shapes, {packed.counts->dim(0), std::ssize(shared_of(packed))});
}

Value* sizes_along(Builder& b, const Packed& packed, int64_t axis) {
  return flat(b, b.slice(shape_table(b, packed), 1, axis, 1));
}

/// How many numbers the elements before this position hold.
Int offset_of(Builder& b, const Packed& packed, const Int& position) {
  if (b.facts().proves_equal(position, 0)) return 0;
  if (b.facts().proves_equal(position, packed.counts->dim(0))) return packed.data->dim(0);
  Int offset = position;
  for (const std::optional<Int>& size : shared_of(packed)) {
    if (!size) return reduced(b, Fn::add, b.slice(packed.counts, 0, 0, position));
    offset = offset * *size;
  }
  return offset;
}

Packed cut(Builder& b, const Packed& packed, const Int& begin, const Int& end) {
  const Int start = offset_of(b, packed, begin);
  const Int stop = offset_of(b, packed, end);
  restate(b, start >= 0 && start <= stop && stop <= packed.data->dim(0));
  return {b.slice(packed.data, 0, start, stop - start),
          b.slice(packed.counts, 0, begin, end - begin),
          flat(b, b.slice(shape_table(b, packed), 0, begin, end - begin)), packed.shared};
}

Packed concat_packed(Builder& b, const std::vector<Packed>& pieces) {
  const auto joined = [&](Value* Packed::*part) {
    std::vector<Value*> parts;
    for (const Packed& piece : pieces) parts.push_back(piece.*part);
    return b.concat(parts, 0);
  };
  std::optional<SharedDims> shared;
  for (const Packed& piece : pieces) shared = shared_by_both(shared, piece.shared);
  return {joined(&Packed::data), joined(&Packed::counts), joined(&Packed::shapes), shared};
}

/// The elements are the slices along the first axis.
Packed pack_stack(Builder& b, Value* stack) {
  const Int count = stack->dim(0);
  const Shape shape = axes(b.dims(stack), 1, stack->rank());
  return {flat(b, stack), b.broadcast_to(b.size(sym::product(shape)), {count}),
          flat(b, b.broadcast_to(b.sizes(shape), {count, std::ssize(shape)})),
          SharedDims(shape.begin(), shape.end())};
}

/// A tensor seen as [outer, total, inner], whose middle axis is cut into pieces.
struct Cutting {
  Cutting(const Shape& shape, int64_t axis)
      : outer(sym::product(axes(shape, 0, axis))),
        total(shape[axis]),
        inner(sym::product(axes(shape, axis + 1, std::ssize(shape)))) {}

  /// For each place in [outer, total], its row of `inner` numbers in the data of the packed pieces.
  Value* packed_rows(Builder& b, Value* lengths) const {
    const auto running_sum = [&](Value* x) { return b.over_axes(Scan(Fn::add), x, 0, 1); };
    Value* ends = running_sum(lengths);
    // A place lies in the piece whose number is that of the pieces which have ended by then.
    Value* endings = b.scatter(b.filled({total + 1}, 0, DType::i64),
                               b.filled(ends->shape(), 1, DType::i64), {0}, {ends}, Fn::add);
    Value* piece = b.slice(running_sum(endings), 0, 0, total);
    const Term length(b, b.take(lengths, piece, 0));
    const Term start = Term(b, b.take(ends, piece, 0)) - length;
    const Term before(b, b.positions({outer, total}, 0));
    const Term place(b, b.iota(total));
    return (start * Term(b, b.size(outer - 1)) + before * length + place).value();
  }

  Int outer;
  Int total;
  Int inner;
};

/// The lengths must add up to the axis.
Packed pack_pieces(Builder& b, Value* x, int64_t axis, Value* lengths) {
  const Shape shape = b.dims(x);
  const Cutting cutting(shape, axis);
  Value* data = x;
  if (!cutting.outer.is(1)) {
    data =
        b.scatter(b.filled({cutting.outer * cutting.total, cutting.inner}, 0, x->dtype()),
                  b.reshape(x, {cutting.outer, cutting.total, cutting.inner}), {0, index_symbol(2)},
                  {b.unsqueeze(cutting.packed_rows(b, lengths), {2}), nullptr}, Scatter::kReplace);
  }
  const Term is_cut = Term(b, b.iota(x->rank()))(Fn::equal, static_cast<double>(axis));
  const Term table = where(is_cut, Term(b, b.unsqueeze(lengths, {1})), Term(b, b.sizes(shape)));
  SharedDims shared(shape.begin(), shape.end());
  shared[axis].reset();
  return {flat(b, data), b.apply(Fn::mul, {lengths, b.size(cutting.outer * cutting.inner)}),
          flat(b, table.value()), shared};
}

Int chunk_length(Builder& b, const Chunks& chunks) {
  Int length = b.sizes_of(chunks.length)[0];
  b.require(length > 0, "cannot split a tensor into pieces of length {}", {length});
  return length;
}

Int count_chunks(Builder& b, const Chunks& chunks) {
  return b.facts().simplify(ceil_div(chunks.whole->dim(chunks.axis), chunk_length(b, chunks)));
}

Packed pack_chunks(Builder& b, const Chunks& chunks) {
  if (!chunks.keeps_axis) return pack_stack(b, b.move_axis(chunks.whole, chunks.axis, 0));
  if (chunk_length(b, chunks).is(1))
    return pack_stack(b, b.move_axis(b.unsqueeze(chunks.whole, {chunks.axis}), chunks.axis + 1, 0));
  const Term length(b, chunks.length);
  const Term left = Term(b, b.size(chunks.whole->dim(chunks.axis))) -
                    Term(b, b.iota(count_chunks(b, chunks))) * length;
  return pack_pieces(b, chunks.whole, chunks.axis, left(Fn::min, length).value());
}

Value* chunk_at(Builder& b, const Chunks& chunks, const Int& position) {
  if (!chunks.keeps_axis)
    return b.squeeze(b.slice(chunks.whole, chunks.axis, position, 1), {chunks.axis});
  const Int length = chunk_length(b, chunks);
  const Int left = chunks.whole->dim(chunks.axis) - position * length;
  const Int size = length.is(1) ? length : b.shorten(max(min(length, left), 0));
  return b.slice(chunks.whole, chunks.axis, position * length, size);
}

Value* packed_at(Builder& b, const Packed& packed, const Int& position) {
  Shape shape;
  for (const std::optional<Int>& size : shared_of(packed)) {
    const Shape entry{position, std::ssize(shape)};
    shape.push_back(size ? *size : b.sizes_of(b.view(shape_table(b, packed), {}, entry))[0]);
    restate(b, shape.back() >= 0);
  }
  const Int start = offset_of(b, packed, position);
  restate(b, start >= 0 && start + sym::product(shape) <= packed.data->dim(0));
  return b.reshape(b.slice(packed.data, 0, start, sym::product(shape)), shape);
}

/// Checks a position, and makes it non-negative. It may be the length itself if `may_be_end`.
Int checked(Builder& b, const Sequence& sequence, const Int& position, bool may_be_end) {
  const Int length = length_of(b, sequence);
  b.require(position >= -length && position < length + (may_be_end ? 1 : 0),
            "has the position {} in a sequence of {} tensors", {position, length});
  const Int forward = b.shorten(select(position < 0, position + length, position));
  restate(b, forward >= 0 && forward < length + (may_be_end ? 1 : 0));
  return b.facts().simplify(forward);
}

/// Joins the slices along the first axis.
Value* join_stack(Builder& b, Value* stack, int64_t axis, bool adds_axis) {
  axis = to_axis(axis, stack->rank() - (adds_axis ? 0 : 1));
  Value* moved = b.move_axis(stack, 0, axis);
  if (adds_axis) return moved;
  return b.reshape(moved, with_dim(axes(stack->shape(), 1, stack->rank()), axis,
                                   stack->dim(0) * stack->dim(axis + 1)));
}

/// The size of an axis on which the elements have to agree.
Int agreed_size(Builder& b, const Packed& packed, int64_t axis) {
  if (const std::optional<Int>& size = shared_of(packed)[axis]) return *size;
  Value* sizes = sizes_along(b, packed, axis);
  Value* most = b.reduce(Fn::max, sizes, {0});
  // This is read first, so that its check comes before any check on the size.
  const Int spread = b.sizes_of(b.apply(Fn::sub, {most, b.reduce(Fn::min, sizes, {0})}))[0];
  b.require(spread == 0, "cannot join tensors whose sizes along axis {} differ by {}",
            {axis, spread});
  return b.sizes_of(most)[0];
}

Value* join_packed(Builder& b, const Packed& packed, int64_t axis, bool adds_axis) {
  const SharedDims& shared = shared_of(packed);
  const int64_t rank = std::ssize(shared);
  axis = to_axis(axis, rank + (adds_axis ? 1 : 0));
  Value* lengths = adds_axis || shared[axis] ? nullptr : sizes_along(b, packed, axis);
  Shape shape;
  for (const int64_t other : all_axes(rank)) {
    shape.push_back(lengths != nullptr && other == axis ? reduced(b, Fn::add, lengths)
                                                        : agreed_size(b, packed, other));
    restate(b, shape.back() >= 0);
  }
  if (lengths == nullptr) {
    return join_stack(b, b.reshape(packed.data, concatenated({packed.counts->dim(0)}, shape)), axis,
                      adds_axis);
  }
  const Cutting cutting(shape, axis);
  if (cutting.outer.is(1)) return b.reshape(packed.data, shape);
  Value* rows = b.reshape(packed.data, {cutting.outer * cutting.total, cutting.inner});
  return b.reshape(b.take(rows, cutting.packed_rows(b, lengths), 0), shape);
}

Value* join_listed(Builder& b, Listed elements, int64_t axis, bool adds_axis) {
  const int64_t rank = elements[0]->rank();
  axis = to_axis(axis, rank + (adds_axis ? 1 : 0));
  for (Value*& x : elements) {
    if (x->rank() != rank) fail("It cannot join tensors of ranks {} and {}.", rank, x->rank());
    if (adds_axis) x = b.unsqueeze(x, {axis});
  }
  return b.concat(elements, axis);
}

}  // namespace

Int length_of(Builder& b, const Sequence& sequence) {
  if (const auto* listed = std::get_if<Listed>(&sequence.form)) return std::ssize(*listed);
  if (const auto* chunks = std::get_if<Chunks>(&sequence.form)) return count_chunks(b, *chunks);
  return std::get<Packed>(sequence.form).counts->dim(0);
}

bool is_always_empty(const Sequence& sequence) {
  if (const auto* listed = std::get_if<Listed>(&sequence.form)) return listed->empty();
  const auto* packed = std::get_if<Packed>(&sequence.form);
  return packed != nullptr && !packed->shared;
}

Packed pack(Builder& b, const Sequence& sequence) {
  if (const auto* packed = std::get_if<Packed>(&sequence.form)) return *packed;
  if (const auto* chunks = std::get_if<Chunks>(&sequence.form)) return pack_chunks(b, *chunks);
  std::vector<Packed> pieces{
      {b.constant(Tensor(sequence.dtype, {0})), b.sizes({}), b.sizes({}), std::nullopt}};
  for (Value* x : std::get<Listed>(sequence.form))
    pieces.push_back(pack_stack(b, b.unsqueeze(x, {0})));
  return concat_packed(b, pieces);
}

std::optional<SharedDims> shared_by_both(const std::optional<SharedDims>& a,
                                         const std::optional<SharedDims>& b) {
  if (!a || !b) return a ? a : b;
  if (a->size() != b->size()) {
    fail(
        "A sequence holds tensors of ranks {} and {}. That is supported only where its length and "
        "all positions in it are fixed.",
        a->size(), b->size());
  }
  SharedDims shared = *a;
  for (size_t axis = 0; axis < shared.size(); ++axis) {
    const std::optional<Int>& other = (*b)[axis];
    if (shared[axis] && !(other && same(*other, *shared[axis]))) shared[axis].reset();
  }
  return shared;
}

Value* element_at(Builder& b, const Sequence& sequence, const Int& position) {
  if (is_always_empty(sequence)) refuse_empty();
  const Int at = checked(b, sequence, position, false);
  if (const auto* chunks = std::get_if<Chunks>(&sequence.form)) return chunk_at(b, *chunks, at);
  const auto* listed = std::get_if<Listed>(&sequence.form);
  if (listed != nullptr && at.is_constant()) return (*listed)[at.constant().value()];
  return packed_at(b, pack(b, sequence), at);
}

Sequence insert_at(Builder& b, const Sequence& sequence, const Int& position, Value* x) {
  if (x->dtype() != sequence.dtype)
    fail("It cannot put {} into a sequence of {}.", name(x->dtype()), name(sequence.dtype));
  const Int at = checked(b, sequence, position, true);
  Sequence added{sequence.dtype, Listed{x}};
  if (is_always_empty(sequence)) return added;
  if (std::holds_alternative<Listed>(sequence.form) && at.is_constant()) {
    Listed elements = std::get<Listed>(sequence.form);
    elements.insert(elements.begin() + at.constant().value(), x);
    return {sequence.dtype, elements};
  }
  const Packed all = pack(b, sequence);
  return {sequence.dtype, concat_packed(b, {cut(b, all, 0, at), pack(b, added),
                                            cut(b, all, at, all.counts->dim(0))})};
}

Sequence erase_at(Builder& b, const Sequence& sequence, const Int& position) {
  if (is_always_empty(sequence)) refuse_empty();
  const Int at = checked(b, sequence, position, false);
  if (std::holds_alternative<Listed>(sequence.form) && at.is_constant()) {
    Listed elements = std::get<Listed>(sequence.form);
    elements.erase(elements.begin() + at.constant().value());
    return {sequence.dtype, elements};
  }
  const Packed all = pack(b, sequence);
  return {sequence.dtype,
          concat_packed(b, {cut(b, all, 0, at), cut(b, all, at + 1, all.counts->dim(0))})};
}

Sequence chain(Builder& b, const Sequence& first, const Sequence& second) {
  if (is_always_empty(first)) return second;
  return {first.dtype, concat_packed(b, {pack(b, first), pack(b, second)})};
}

Sequence unstack(Builder& b, Value* x, int64_t axis) {
  return {x->dtype(), Chunks{x, b.scalar(1, DType::i64), axis, false}};
}

Sequence split_by_lengths(Builder& b, Value* x, int64_t axis, Value* lengths) {
  if (Formulas::positions(b.dims(lengths)))
    return {x->dtype(), b.split(x, axis, b.sizes_of(lengths))};
  const Int size = x->dim(axis);
  const Term each(b, lengths);
  const Term is_outside = (each < 0)(Fn::logical_or, each > Term(b, b.size(size)));
  b.require(reduced(b, Fn::add, is_outside.to(DType::i64).value()) == 0,
            "needs lengths from 0 to {}", {size});
  const Int total = reduced(b, Fn::add, lengths);
  b.require(total == size, "cannot split a size of {} into parts that add up to {}", {size, total});
  return {x->dtype(), pack_pieces(b, x, axis, lengths)};
}

Value* join_elements(Builder& b, const Sequence& sequence, int64_t axis, bool adds_axis) {
  if (is_always_empty(sequence)) refuse_empty();
  b.require(length_of(b, sequence) > 0, "cannot join an empty sequence");
  if (const auto* listed = std::get_if<Listed>(&sequence.form))
    return join_listed(b, *listed, axis, adds_axis);
  if (const auto* chunks = std::get_if<Chunks>(&sequence.form)) {
    if (!chunks->keeps_axis)
      return join_stack(b, b.move_axis(chunks->whole, chunks->axis, 0), axis, adds_axis);
    if (!adds_axis && to_axis(axis, chunks->whole->rank()) == chunks->axis) return chunks->whole;
  }
  return join_packed(b, pack(b, sequence), axis, adds_axis);
}

}  // namespace anyshape::onnx
