#include "ir/index_map.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace anyshape {
namespace {

/// The shortest runs of axes, from the given starts, that hold equally many elements.
std::pair<int64_t, int64_t> next_group(const Shape& from, int64_t i, const Shape& to, int64_t j) {
  sym::Int from_count = 1;
  for (int64_t from_end = i + 1; from_end <= std::ssize(from); ++from_end) {
    from_count = from_count * from[from_end - 1];
    sym::Int to_count = 1;
    for (int64_t to_end = j;; ++to_end) {
      if (same(from_count, to_count)) return {from_end, to_end};
      if (to_end == std::ssize(to)) break;
      to_count = to_count * to[to_end];
    }
  }
  return {std::ssize(from), std::ssize(to)};
}

}  // namespace

const sym::Int& index_symbol(int64_t axis) {
  static const Shape symbols = [] {
    Shape all;
    for (int64_t k = 0; k < kMaxRank; ++k) all.push_back(sym::symbol(fmt::format("${}", k)));
    return all;
  }();
  if (axis >= kMaxRank) fail("A tensor has more than the limit of {} axes.", kMaxRank);
  return symbols[axis];
}

std::optional<int64_t> index_axis(const sym::Expr& e) {
  if (!e->name.starts_with('$')) return std::nullopt;
  uint8_t axis = 0;
  std::from_chars(e->name.data() + 1, e->name.data() + e->name.size(), axis);
  return axis < kMaxRank && same(e, index_symbol(axis)) ? std::optional<int64_t>(axis)
                                                        : std::nullopt;
}

bool has_index(const sym::Expr& e) {
  return index_axis(e) || std::ranges::any_of(e->args, has_index);
}

bool has_only_indices(const Shape& map) {
  return std::ranges::all_of(map, [](const sym::Int& e) {
    return std::ranges::all_of(
        sym::symbols_of(e), [](const sym::Int& symbol) { return index_axis(symbol).has_value(); });
  });
}

Shape index_range(int64_t begin, int64_t end) {
  Shape index;
  for (int64_t axis = begin; axis < end; ++axis) index.push_back(index_symbol(axis));
  return index;
}

sym::Expr at_index(const sym::Expr& e, const Shape& index) {
  if (const std::optional<int64_t> axis = index_axis(e)) return index.at(*axis);
  if (e->args.empty()) return e;
  return sym::map_args(e, [&](const sym::Expr& arg) { return at_index(arg, index); });
}

Shape at_index(Shape map, const Shape& index) {
  for (sym::Int& e : map) e = sym::Int(at_index(e, index));
  return map;
}

sym::Facts index_facts(const sym::Facts& outer, const Shape& shape) {
  sym::Facts facts(&outer);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    facts.declare_index(index_symbol(axis), shape[axis]);
  }
  return facts;
}

std::optional<Affine> as_affine(const sym::Int& e, int64_t rank) {
  Affine result{0, Shape(rank, 0)};
  const sym::Polynomial polynomial(e);
  for (sym::Term term : polynomial.terms()) {
    sym::Int* part = &result.offset;
    if (const auto atom = std::ranges::find_if(term.atoms, has_index); atom != term.atoms.end()) {
      const std::optional<int64_t> axis = index_axis(*atom);
      term.atoms.erase(atom);
      if (!axis || *axis >= rank || std::ranges::any_of(term.atoms, has_index)) return std::nullopt;
      part = &result.steps[*axis];
    }
    *part = *part + sym::Polynomial(std::move(term)).to_int();
  }
  return result;
}

bool is_affine(const Shape& map, int64_t rank) {
  return std::ranges::all_of(map,
                             [&](const sym::Int& e) { return as_affine(e, rank).has_value(); });
}

std::optional<Shape> invert(const Shape& index, const Shape& shape, const Shape& source) {
  Shape inverse(shape.size(), 0);
  for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
    if (source[axis].is(1)) continue;
    const std::optional<int64_t> target = index_axis(index[axis]);
    if (!target || !inverse[*target].is(0) || !same(shape[*target], source[axis]))
      return std::nullopt;
    inverse[*target] = index_symbol(axis);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (inverse[axis].is(0) && !shape[axis].is(1)) return std::nullopt;
  }
  return inverse;
}

Shape reshape_index(const Shape& from, const Shape& to) {
  Shape index(from.size(), 0);
  if (sym::product(from).is(0) || sym::product(to).is(0)) return index;
  for (int64_t i = 0, j = 0; i < std::ssize(from);) {
    auto [from_end, to_end] = next_group(from, i, to, j);
    if (from_end == std::ssize(from)) to_end = std::ssize(to);
    sym::Int flat = 0;
    for (; j < to_end; ++j) flat = to[j].is(1) ? flat : flat * to[j] + index_symbol(j);
    const Shape strides = dense_strides(axes(from, i, from_end));
    sym::Int outer = 0;
    for (const sym::Int& stride : strides) {
      if (!from[i].is(1)) {
        const sym::Int steps = floor_div(flat, stride);
        index[i] = steps - outer * from[i];
        outer = steps;
      }
      ++i;
    }
  }
  return index;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

sym::Int dot(const Shape& a, const Shape& b) {
  sym::Int total = 0;
  for (size_t i = 0; i < a.size(); ++i) total = total + a[i] * b[i];
  return total;
}

}  // namespace anyshape
