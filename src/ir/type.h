#pragma once

#include <string>
#include <vector>

#include "base/dtype.h"
#include "symbolic/facts.h"

namespace anyshape {

using Shape = std::vector<sym::Int>;

/// Stated limit on the rank of any value.
constexpr int64_t kMaxRank = 32;

struct Type {
  DType dtype = DType::f32;
  Shape shape;
};

/// "f32[batch, 384]"
std::string to_string(const Type& type);

Shape to_shape(const std::vector<int64_t>& dims);
/// The dims, if all are constants.
std::optional<std::vector<int64_t>> fixed_dims(const Shape& shape);

bool same(const Shape& a, const Shape& b);
bool proves_equal(const sym::Facts& facts, const Shape& a, const Shape& b);
Shape simplify(const sym::Facts& facts, Shape shape);

/// Axes [begin, end) of a shape.
Shape axes(const Shape& shape, int64_t begin, int64_t end);
Shape concatenated(Shape a, const Shape& b);
Shape with_dim(Shape shape, int64_t axis, const sym::Int& dim);

}  // namespace anyshape
