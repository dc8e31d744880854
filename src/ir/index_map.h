// Index maps say which element of one tensor each element of another stands for. They are size
// expressions in which $0, $1, ... are the coordinates of the element.
#pragma once

#include <optional>

#include "ir/type.h"

namespace anyshape {

const sym::Int& index_symbol(int64_t axis);
/// The k of $k, if `e` is such a symbol.
std::optional<int64_t> index_axis(const sym::Expr& e);
bool has_index(const sym::Expr& e);
/// Whether no size appears in it.
bool has_only_indices(const Shape& map);

/// [$begin, ..., $(end - 1)]
Shape index_range(int64_t begin, int64_t end);

/// `e` with each $k replaced by index[k].
sym::Expr at_index(const sym::Expr& e, const Shape& index);
Shape at_index(Shape map, const Shape& index);

/// `outer`, and that each $k lies within shape[k].
sym::Facts index_facts(const sym::Facts& outer, const Shape& shape);

/// offset + steps[0] * $0 + steps[1] * $1 + ...
struct Affine {
  sym::Int offset;
  Shape steps;
};
std::optional<Affine> as_affine(const sym::Int& e, int64_t rank);
bool is_affine(const Shape& map, int64_t rank);

/// If a view of `shape` with this index only reorders the axes of `source`, and adds or drops axes
/// of size 1: the index of the view that undoes it.
std::optional<Shape> invert(const Shape& index, const Shape& shape, const Shape& source);

/// The coordinates in `from` of each element of its reshape to `to`.
Shape reshape_index(const Shape& from, const Shape& to);

Shape dense_strides(const Shape& shape);
sym::Int dot(const Shape& a, const Shape& b);

}  // namespace anyshape
