#include "passes/tokens.h"

#include <algorithm>

#include "ir/index_map.h"

namespace anyshape {

Shape TokenAxes::of_row(const Shape& list) const {
  Shape row;
  for (int64_t axis = 0; axis < std::ssize(list); ++axis) {
    if (is_row_axis(axis)) row.push_back(list[axis]);
  }
  return row;
}

Shape TokenAxes::with_row(int64_t first) const {
  Shape full = index;
  for (sym::Int& entry : full) {
    if (entry.is(0)) entry = index_symbol(first++);
  }
  return full;
}

int64_t TokenAxes::packed_axis(int64_t axis) const {
  return 1 + std::ssize(of_row(axes(index, 0, axis)));
}

sym::Int Tokens::example() const { return examples.is(1) ? sym::Int(0) : index_symbol(0); }

std::optional<TokenAxes> Tokens::along(const Shape& shape, const Axes& axes) const {
  Shape index(shape.size(), 0);
  if (axes.size() == 1) {
    index[axes[0]] = example() * length + index_symbol(1);
  } else if (axes.size() == 2) {
    const bool is_batch_first = same(shape[axes[0]], examples);
    index[axes[is_batch_first ? 0 : 1]] = example();
    index[axes[is_batch_first ? 1 : 0]] = index_symbol(1);
  }
  return at(shape, index);
}

std::optional<TokenAxes> Tokens::at(const Shape& shape, const Shape& index) const {
  const sym::Int& position = index_symbol(1);
  const auto names_token = [](const sym::Int& symbol) {
    return index_axis(symbol).value_or(2) < 2;
  };
  TokenAxes found{Shape(shape.size(), 0)};
  int batches = examples.is(1) ? 1 : 0;
  int sequences = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const sym::Int& e = index[axis];
    if (std::ranges::none_of(sym::symbols_of(e), names_token)) continue;
    found.index[axis] = e;
    if (same(e, position) && same(shape[axis], length)) {
      ++sequences;
    } else if (same(e, example()) && same(shape[axis], examples)) {
      ++batches;
    } else if ((same(e, example() * length + position) ||
                same(e, position * examples + example())) &&
               same(shape[axis], examples * length)) {
      ++batches, ++sequences;
    } else {
      return std::nullopt;
    }
  }
  return batches == 1 && sequences == 1 ? std::optional(found) : std::nullopt;
}

}  // namespace anyshape
