#include <algorithm>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/index_map.h"
#include "symbolic/text.h"

namespace anyshape {

sym::Int Builder::broadcast_dims(const sym::Int& a, const sym::Int& b) {
  if (same(a, b) || b.is(1)) return a;
  if (a.is(1)) return b;
  if (assume(a == b)) return facts().simplify(a);

  // Without this memory, each residual connection would check the same sizes again.
  const auto sources = [&](const sym::Int& dim) {
    return broadcast_sources_.contains(dim) ? broadcast_sources_[dim] : Shape{dim};
  };
  const auto covers = [&](const sym::Int& wide, const sym::Int& narrow) {
    const Shape all = sources(wide);
    return std::ranges::all_of(sources(narrow), [&](const sym::Int& part) {
      return std::ranges::any_of(all, [&](const sym::Int& other) { return same(part, other); });
    });
  };
  if (covers(a, b)) return a;
  if (covers(b, a)) return b;

  require(a == b || a == 1 || b == 1,
          "cannot broadcast sizes {} and {}: they must be equal, or one of them 1", {a, b});
  if (facts().refutes(b == 1)) return b;
  sym::Int result = shorten(select(a == 1, b, a));
  if (!result.is_constant()) broadcast_sources_[result] = concatenated(sources(a), sources(b));
  return result;
}

Shape Builder::broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size())
    return broadcast_shapes(concatenated(Shape(b.size() - a.size(), 1), a), b);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    sym::Int& dim = result[a.size() - b.size() + axis];
    dim = broadcast_dims(facts().simplify(dim), facts().simplify(b[axis]));
  }
  return simplify(facts(), std::move(result));
}

// Each dim of x is by now known to be 1 or the dim that it is stretched to.
Value* Builder::stretch(Value* x, const Shape& shape) {
  const int64_t added = std::ssize(shape) - x->rank();
  Shape index;
  for (const sym::Int& dim : dims(x)) {
    const int64_t axis = added + std::ssize(index);
    const bool is_kept = facts().proves_equal(dim, shape[axis]);
    index.push_back(index_symbol(axis) *
                    (is_kept ? sym::Int(1) : facts().simplify(select(dim == 1, 0, 1))));
  }
  return view(x, shape, std::move(index));
}

Value* Builder::expand(Value* x, const Shape& shape) {
  for (const sym::Int& dim : shape) require(dim >= 0, "cannot make an axis of size {}", {dim});
  return stretch(x, broadcast_shapes(x->shape(), shape));
}

Value* Builder::broadcast_to(Value* x, const Shape& shape) {
  if (x->rank() > std::ssize(shape)) {
    fail("It cannot broadcast {} to {}.", sym::to_string(x->shape()), sym::to_string(shape));
  }
  for (const sym::Int& dim : shape) require(dim >= 0, "cannot make an axis of size {}", {dim});
  for (int64_t axis = -x->rank(); axis < 0; ++axis) {
    const sym::Int dim = facts().simplify(x->dim(axis));
    const sym::Int& target = shape.end()[axis];
    if (dim.is(1) || assume(dim == target)) continue;
    require(dim == target || dim == 1, "cannot broadcast size {} to {}", {dim, target});
  }
  return stretch(x, shape);
}

}  // namespace anyshape
