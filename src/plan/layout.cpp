#include "plan/layout.h"

#include <algorithm>

#include "ir/index_map.h"

namespace anyshape {
namespace {

std::optional<Layout> reindexed(const Layout& from, const Shape& shape, const Shape& index,
                                const sym::Facts& facts) {
  const std::optional<Affine> address =
      as_affine(from.offset + dot(index, from.strides), std::ssize(shape));
  if (!address) return std::nullopt;
  return Layout{from.buffer,
                {from.type.dtype, shape},
                simplify(facts, address->steps),
                facts.simplify(address->offset)};
}

}  // namespace

Layout Layout::dense(size_t buffer, const Type& type) {
  return {buffer, type, dense_strides(type.shape)};
}

bool Layout::is_dense() const {
  const Shape expected = dense_strides(type.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (!type.shape[axis].is(1) && !same(strides[axis], expected[axis])) return false;
  }
  return offset.is(0);
}

Layout Layout::viewed(const View& view, const sym::Facts& facts) const {
  return reindexed(*this, view.shape, view.index, facts).value();
}

std::optional<Layout> Layout::reshaped(const Shape& shape, const sym::Facts& facts) const {
  if (is_dense()) return dense(buffer, {type.dtype, shape});
  // The quotients and remainders in this index cancel where the merged axes are contiguous.
  return reindexed(*this, shape, reshape_index(type.shape, shape), facts);
}

}  // namespace anyshape
