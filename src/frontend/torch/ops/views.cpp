// Operators whose results may share memory with their input. They build only views and reshapes,
// which is what lets a write to the result find its way back.
#include <algorithm>

#include "frontend/torch/registry.h"
#include "ir/index_map.h"

namespace anyshape::torch {
namespace {

using sym::Int;

Outputs unchanged(Builder& /*b*/, const AtenNode& node) {
  node.ignore({"copy", "other"});
  return node.self();
}

Outputs convert_view(Builder& b, const AtenNode& node) {
  if (node.argument(1).kind == Argument::Kind::dtype)
    decline("It reinterprets bits as another type.");
  return b.reshape_inferring(node.self(), node.sizes(1));
}

Outputs convert_flatten(Builder& b, const AtenNode& node) {
  Value* x = with_an_axis(b, node.self());
  const int64_t first = node.axis("start_dim", 0);
  const int64_t end = node.axis("end_dim", -1) + 1;
  if (first >= end) fail("Its start_dim comes after its end_dim.");
  const Shape& shape = x->shape();
  return b.reshape(
      x, concatenated(concatenated(axes(shape, 0, first), {sym::product(axes(shape, first, end))}),
                      axes(shape, end, x->rank())));
}

Outputs convert_unflatten(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  const int64_t axis = to_axis(node.integer("dim"), x->rank());
  // Inferring from the one axis works when the others are empty too.
  const Shape parts =
      b.reshape_inferring(b.filled({x->dim(axis)}, 0, DType::u8), node.sizes("sizes"))->shape();
  return b.reshape(x, concatenated(concatenated(axes(x->shape(), 0, axis), parts),
                                   axes(x->shape(), axis + 1, x->rank())));
}

Value* swap_axes(Builder& b, Value* x, int64_t first, int64_t second) {
  if (x->rank() < 2) return x;
  Axes order = all_axes(x->rank());
  std::swap(order[to_axis(first, x->rank())], order[to_axis(second, x->rank())]);
  return b.transpose(x, order);
}

Outputs convert_permute(Builder& b, const AtenNode& node) {
  const Axes order = to_axes(node.integers(1), node.self()->rank());
  if (std::ssize(order) != node.self()->rank()) fail("It needs every axis once.");
  return b.transpose(node.self(), order);
}

Outputs convert_reverse_axes(Builder& b, const AtenNode& node) {
  Axes order = all_axes(node.self()->rank());
  std::ranges::reverse(order);
  return b.transpose(node.self(), order);
}

Outputs convert_movedim(Builder& b, const AtenNode& node) {
  Value* x = with_an_axis(b, node.self());
  const Axes from = to_axes(node.integers(1), x->rank());
  const Axes to = to_axes(node.integers(2), x->rank());
  if (from.size() != to.size()) fail("It needs a destination for each source.");
  Axes order(x->rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (const int64_t axis : all_axes(x->rank())) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return b.transpose(x, order);
}

Outputs convert_expand(Builder& b, const AtenNode& node) {
  node.ignore({"implicit"});
  Value* x = node.self();
  Shape shape = node.sizes(1);
  for (int64_t axis = -std::min(x->rank(), std::ssize(shape)); axis < 0; ++axis) {
    Int& size = shape.end()[axis];
    if (!b.assume(size >= 0)) size = b.shorten(select(size == -1, x->dim(axis), size));
  }
  return b.broadcast_to(x, shape);
}

Outputs convert_broadcast_tensors(Builder& b, const AtenNode& node) {
  std::vector<Value*> tensors = node.values(0);
  Shape shape;
  for (const Value* x : tensors) shape = b.broadcast_shapes(shape, x->shape());
  for (Value*& x : tensors) x = b.broadcast_to(x, shape);
  return tensors;
}

/// The rank that was traced is part of the program, so each call has to agree with it.
Outputs convert_squeeze(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  node.ignore({1});
  if (x->rank() == 0) return x;
  Axes removed;
  for (const int64_t axis :
       node.has(1) ? to_axes(node.integers(1), x->rank()) : all_axes(x->rank())) {
    const RecordedSize& traced = node.recorded(0).sizes.at(axis);
    if (traced.example == 1 && std::ssize(node.recorded_result().sizes) < x->rank()) {
      removed.push_back(axis);
    } else {
      b.require(x->dim(axis) != 1, "was traced to keep axis {}, but now that has size 1", {axis});
    }
  }
  return b.squeeze(x, removed);
}

Outputs convert_select(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  const int64_t axis = to_axis(node.integer("dim"), x->rank());
  const Int index = node.size("index");
  b.require(index >= -x->dim(axis) && index < x->dim(axis),
            "got the index {} for an axis of size {}", {index, x->dim(axis)});
  return b.squeeze(b.slice(x, axis, b.shorten(select(index < 0, index + x->dim(axis), index)), 1),
                   {axis});
}

Outputs convert_slice(Builder& b, const AtenNode& node) {
  const Int step = node.size("step", 1);
  b.require(step > 0, "needs a positive step, but has {}", {step});
  return b.slice_clamped(node.self(), to_axis(node.integer("dim", 0), node.self()->rank()),
                         node.size("start", 0), node.size("end", INT64_MAX), step);
}

Outputs convert_narrow(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  const int64_t axis = to_axis(node.integer("dim"), x->rank());
  const Int given = node.size("start");
  const Int length = node.size("length");
  const Int start = b.shorten(select(given < 0, given + x->dim(axis), given));
  b.require(start >= 0 && length >= 0 && start + length <= x->dim(axis),
            "cannot take {} elements from position {} of {}", {length, given, x->dim(axis)});
  return b.slice(x, axis, start, length);
}

/// As many pieces as were traced, all of this length but the last.
Outputs split_evenly(Builder& b, const AtenNode& node, int64_t axis, const Int& length) {
  const auto count = static_cast<int64_t>(node.result_count());
  const Int size = node.self()->dim(axis);
  if (count == 0) fail("It has no results.");
  Shape lengths(count, length);
  lengths.back() = size - length * (count - 1);
  b.require(lengths.back() <= length &&
                (lengths.back() > 0 || (size == 0 && (count == 1 || length == 0))),
            "was traced to give {} pieces, which a size of {} does not", {count, size});
  return b.split(node.self(), axis, lengths);
}

Outputs convert_split(Builder& b, const AtenNode& node) {
  const int64_t axis = to_axis(node.integer("dim", 0), node.self()->rank());
  if (node.argument(1).kind == Argument::Kind::list)
    return b.split(node.self(), axis, node.sizes(1));
  return split_evenly(b, node, axis, node.size(1));
}

Outputs convert_chunk(Builder& b, const AtenNode& node) {
  const int64_t axis = to_axis(node.integer("dim", 0), node.self()->rank());
  return split_evenly(b, node, axis, ceil_div(node.self()->dim(axis), node.size("chunks")));
}

Outputs convert_tensor_split(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  const int64_t axis = to_axis(node.integer("dim", 0), x->rank());
  Shape cuts = node.sizes("indices");
  if (!node.has("indices")) {
    const int64_t count = node.integer("sections");
    for (int64_t i = 1; i < count; ++i)
      cuts.push_back(floor_div(x->dim(axis), count) * i + min(mod(x->dim(axis), count), i));
  }
  cuts.push_back(x->dim(axis));
  std::vector<Value*> pieces;
  for (size_t i = 0; i < cuts.size(); ++i)
    pieces.push_back(b.slice_clamped(x, axis, i > 0 ? cuts[i - 1] : 0, cuts[i], 1));
  return pieces;
}

Outputs convert_unbind(Builder& b, const AtenNode& node) {
  const int64_t axis = to_axis(node.integer("dim", 0), node.self()->rank());
  std::vector<Value*> pieces = b.split(node.self(), axis, Shape(node.result_count(), 1));
  for (Value*& piece : pieces) piece = b.squeeze(piece, {axis});
  return pieces;
}

Outputs convert_diagonal(Builder& b, const AtenNode& node) {
  Value* x = node.self();
  const Axes pair = to_axes({node.integer("dim1", 0), node.integer("dim2", 1)}, x->rank());
  const Int offset = node.size("offset", 0);
  Shape shape;
  Shape index;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const bool is_kept = axis != pair[0] && axis != pair[1];
    index.push_back(is_kept
                        ? index_symbol(std::ssize(shape))
                        : index_symbol(x->rank() - 2) + max(axis == pair[0] ? -offset : offset, 0));
    if (is_kept) shape.push_back(x->dim(axis));
  }
  shape.push_back(max(min(x->dim(pair[0]) - max(-offset, 0), x->dim(pair[1]) - max(offset, 0)), 0));
  return b.view(x, shape, index);
}

Outputs convert_unfold(Builder& b, const AtenNode& node) {
  Value* x = with_an_axis(b, node.self());
  const int64_t axis = node.axis("dimension");
  const Int size = node.size("size");
  const Int step = node.size("step");
  b.require(size >= 0 && size <= x->dim(axis) && step > 0,
            "cannot take windows of {} from {} elements in steps of {}",
            {size, x->dim(axis), step});
  if (node.self()->rank() == 0) return b.slice(x, 0, 0, size);
  return b.view(
      x, concatenated(with_dim(x->shape(), axis, floor_div(x->dim(axis) - size, step) + 1), {size}),
      with_dim(index_range(0, x->rank()), axis,
               index_symbol(axis) * step + index_symbol(x->rank())));
}

/// The axes from the outermost in memory to the innermost, if the traced tensor had no gaps or
/// overlap.
Axes memory_order(const Recorded& traced) {
  Axes order = all_axes(std::ssize(traced.sizes));
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t axis) { return traced.strides[axis].example; });
  sym::Wide expected = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const std::optional<int64_t> size = traced.sizes[*axis].example;
    if (!size || (size > 1 && traced.strides[*axis].example != expected))
      decline("It depends on a layout in memory that has gaps or overlaps.");
    expected = sym::apply(sym::Kind::product, expected, std::max<int64_t>(*size, 1));
  }
  return order;
}

Outputs convert_as_strided(Builder& b, const AtenNode& node) {
  if (node.recorded(0).offset.fixed != 0) decline("Its input does not start its storage.");
  const Int total = sym::product(node.self()->shape());
  Value* flat = b.reshape(b.transpose(node.self(), memory_order(node.recorded(0))), {total});
  const Shape shape = node.sizes("size");
  const Shape strides = node.sizes("stride");
  const Int offset = node.size("storage_offset", 0);
  if (shape.size() != strides.size()) fail("It needs a stride for each size.");
  Int last = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    b.require(shape[axis] >= 0 && strides[axis] >= 0, "has a negative size or stride");
    last = last + (shape[axis] - 1) * strides[axis];
  }
  b.require(sym::product(shape) == 0 || (offset >= 0 && last < total),
            "reaches element {} of a tensor with {}", {last, total});
  return b.view(flat, shape, {offset + dot(strides, index_range(0, std::ssize(shape)))});
}

Outputs convert_stride(Builder& b, const AtenNode& node) {
  const Axes order = memory_order(node.recorded(0));
  const Shape strides = dense_strides(b.transpose(node.self(), order)->shape());
  return b.size(
      strides[std::ranges::find(order, to_axis(node.integer("dim"), node.self()->rank())) -
              order.begin()]);
}

/// The copy of a tensor in which what a view shows is replaced.
template <Outputs (*kView)(Builder&, const AtenNode&)>
Outputs through_view(Builder& b, const AtenNode& node) {
  return b.assign(
      node.self(), [&](Value* x) { return kView(b, node.with_self(x)).values[0]; },
      node.value("src"));
}

}  // namespace

Converters view_converters() {
  using N = const AtenNode&;
  using enum Aliases;
  constexpr std::string_view kLayout = "On a tensor with gaps, overlaps or an offset in memory";
  return {
      {"alias detach lift_fresh positive resolve_conj resolve_neg conj", unchanged, always},
      {"as_strided", convert_as_strided, always, kLayout},
      {"as_strided_scatter", through_view<convert_as_strided>, never, kLayout},
      {"broadcast_tensors", convert_broadcast_tensors},
      {"chunk unsafe_chunk", convert_chunk, always},
      {"clone _to_copy", unchanged},
      {"contiguous to type_as", unchanged, if_unchanged},
      {"copy",
       [](Builder& b, N n) -> Outputs { return b.broadcast_to(n.value(1), n.self()->shape()); }},
      {"diagonal", convert_diagonal, always},
      {"diagonal_scatter", through_view<convert_diagonal>},
      {"expand broadcast_to", convert_expand, always},
      {"expand_as",
       [](Builder& b, N n) -> Outputs { return b.broadcast_to(n.self(), n.value(1)->shape()); },
       always},
      {"flatten ravel", convert_flatten, if_viewable},
      {"movedim moveaxis", convert_movedim, always},
      {"mT mH adjoint t matrix_H",
       [](Builder& b, N n) -> Outputs { return swap_axes(b, n.self(), -1, -2); }, always},
      {"narrow", convert_narrow, always},
      {"numpy_T", convert_reverse_axes, always},
      {"permute", convert_permute, always},
      {"reshape", convert_view, if_viewable},
      {"reshape_as view_as",
       [](Builder& b, N n) -> Outputs { return b.reshape(n.self(), n.value(1)->shape()); },
       if_viewable},
      {"select", convert_select, always},
      {"select_scatter", through_view<convert_select>},
      {"slice", convert_slice, always},
      {"slice_scatter", through_view<convert_slice>},
      {"split split_with_sizes unsafe_split", convert_split, always},
      {"squeeze", convert_squeeze, always},
      {"sym_stride", convert_stride, never, "On a tensor with gaps or overlaps in memory"},
      {"tensor_split", convert_tensor_split, always, "With the cuts in a tensor"},
      {"transpose swapaxes swapdims",
       [](Builder& b, N n) -> Outputs {
         return swap_axes(b, n.self(), n.integer(1), n.integer(2));
       },
       always},
      {"unbind", convert_unbind, always},
      {"unflatten", convert_unflatten, always},
      {"unfold", convert_unfold, always},
      {"unsqueeze",
       [](Builder& b, N n) -> Outputs {
         return b.unsqueeze(n.self(), {to_axis(n.integer(1), n.self()->rank() + 1)});
       },
       always},
      {"view _unsafe_view", convert_view, always, "To another element type"},
  };
}

}  // namespace anyshape::torch
