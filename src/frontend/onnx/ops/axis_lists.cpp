#include "frontend/onnx/ops/axis_lists.h"

#include <algorithm>

#include "ir/compose/forks.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

/// How many of the axes before this one are not listed.
Int count_unlisted_before(int64_t axis, const Shape& axes) {
  Int count = axis;
  for (const Int& listed : axes) count = count - select(listed < axis, 1, 0);
  return count;
}

}  // namespace

List read_list(Builder& b, Value* x, int64_t most) {
  if (x->rank() != 1 || b.dims(x)[0].is_constant()) {
    const Shape entries = b.sizes_of(x);
    return {entries, std::ssize(entries)};
  }
  const Int length = x->dim(0);
  b.require(length <= most, "takes a list of at most {} integers, but got {}", {most, length});
  Value* padded = b.concat({x, b.filled({most}, 0, x->dtype())}, 0);
  return {b.sizes_of(b.slice(padded, 0, 0, most)), b.facts().simplify(length)};
}

std::optional<List> read_list(Builder& b, const OnnxNode& node, std::string_view attribute,
                              size_t input, int64_t most) {
  if (node.has(attribute)) {
    const Shape entries = to_shape(node.attribute(attribute).integers);
    return List{entries, std::ssize(entries)};
  }
  Value* given = node.optional_input(input);
  return given != nullptr ? std::optional(read_list(b, given, most)) : std::nullopt;
}

List with_fixed_length(Builder& b, const List& list) {
  const int64_t length = fork_on_length(b, list.length, 0, std::ssize(list.entries));
  return {simplify(b.facts(), axes(list.entries, 0, length)), length};
}

Shape checked_axes(Builder& b, const List& list, int64_t rank) {
  const std::optional<Axes> fixed = fixed_dims(list.entries);
  if (fixed && list.length.is(std::ssize(*fixed))) return to_shape(to_axes(*fixed, rank));
  Shape result;
  for (const Int& entry : list.entries) {
    const sym::Bool is_unused = b.facts().simplify(list.length <= std::ssize(result));
    b.require(is_unused || (entry >= -rank && entry < rank), "has the axis {} for a rank of {}",
              {entry, rank});
    const Int axis = b.shorten(select(is_unused, -1, select(entry < 0, entry + rank, entry)));
    for (const Int& earlier : result)
      b.require(is_unused || earlier != axis, "names axis {} twice", {axis});
    result.push_back(axis);
  }
  return result;
}

Int for_axis(Builder& b, int64_t axis, const Shape& axes, const Shape& values,
             const Int& fallback) {
  Int value = fallback;
  for (size_t i = 0; i < std::min(axes.size(), values.size()); ++i)
    value = select(axes[i] == axis, values[i], value);
  return value.kind() == sym::Kind::select ? b.shorten(value) : value;
}

sym::Bool is_listed(int64_t axis, const Shape& axes) {
  sym::Bool listed = false;
  for (const Int& entry : axes) listed = listed || entry == axis;
  return listed;
}

Shape without_axes(Builder& b, const Shape& shape, const Shape& axes) {
  if (axes.size() > shape.size()) fail("It names more axes than there are.");
  Shape places;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    places.push_back(select(is_listed(axis, axes), -1, count_unlisted_before(axis, axes)));
  Shape result;
  for (int64_t place = 0; place < std::ssize(shape) - std::ssize(axes); ++place)
    result.push_back(for_axis(b, place, places, shape, 0));
  return result;
}

Shape with_unit_axes(Builder& b, const Shape& shape, const Shape& axes) {
  Shape result;
  for (int64_t axis = 0; axis < std::ssize(shape) + std::ssize(axes); ++axis) {
    Int size = 1;
    for (int64_t source = 0; source < std::ssize(shape); ++source) {
      size = select(!is_listed(axis, axes) && count_unlisted_before(axis, axes) == source,
                    shape[source], size);
    }
    result.push_back(b.shorten(size));
  }
  return result;
}

}  // namespace anyshape::onnx
