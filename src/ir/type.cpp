#include "ir/type.h"

#include <algorithm>

#include "symbolic/text.h"

namespace anyshape {

std::string to_string(const Type& type) {
  return std::string(info(type.dtype).short_name) + sym::to_string(type.shape);
}

Shape to_shape(const std::vector<int64_t>& dims) { return {dims.begin(), dims.end()}; }

std::optional<std::vector<int64_t>> fixed_dims(const Shape& shape) {
  std::vector<int64_t> dims;
  for (const sym::Int& dim : shape) {
    if (!dim.constant()) return std::nullopt;
    dims.push_back(*dim.constant());
  }
  return dims;
}

bool same(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, sym::ExprSame()); }

bool proves_equal(const sym::Facts& facts, const Shape& a, const Shape& b) {
  return std::ranges::equal(
      a, b, [&](const sym::Int& x, const sym::Int& y) { return facts.proves_equal(x, y); });
}

Shape simplify(const sym::Facts& facts, Shape shape) {
  for (sym::Int& dim : shape) dim = facts.simplify(dim);
  return shape;
}

Shape axes(const Shape& shape, int64_t begin, int64_t end) {
  return {shape.begin() + begin, shape.begin() + end};
}

Shape concatenated(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Shape with_dim(Shape shape, int64_t axis, const sym::Int& dim) {
  shape[axis] = dim;
  return shape;
}

}  // namespace anyshape
