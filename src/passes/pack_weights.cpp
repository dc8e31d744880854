#include "passes/pack_weights.h"

#include <algorithm>

#include "base/memory.h"
#include "ir/ops/matmul.h"
#include "ir/winograd.h"

namespace anyshape {
namespace {

constexpr int64_t kWidth = Linear::kPanelWidth;

}  // namespace

Tensor pack_panels(std::span<const ConstantMatrix> matrices, ConstantPool& pool) {
  const int64_t depth = matrices[0].depth;
  int64_t count = 0;
  std::vector<int64_t> recipe;
  for (const ConstantMatrix& matrix : matrices) {
    count += ceil_div(matrix.columns, kWidth);
    std::ranges::copy(matrix.recipe("panels"), std::back_inserter(recipe));
    recipe.push_back(pool.identify(matrix.source));
  }
  return pool.derive(matrices[0].source, recipe, [&] {
    Tensor panels(DType::f32, {count, depth, kWidth});
    auto* to = panels.data<float>();
    for (const ConstantMatrix& matrix : matrices) {
      constexpr int64_t kColumns = 8 * kWidth;
      pool.share(ceil_div(matrix.columns, kColumns), panels.byte_count(), [&](int64_t part) {
        const int64_t first = part * kColumns;
        Linear::pack(to + first * depth, matrix.address(0, first), depth,
                     std::min(kColumns, matrix.columns - first), matrix.row_stride,
                     matrix.column_stride);
      });
      to += round_up(matrix.columns, kWidth) * depth;
    }
    return panels;
  });
}

Tensor transform_for_winograd(const Tensor& panels, ConstantPool& pool) {
  return pool.derive(panels, {winograd::kPoints}, [&] {
    const int64_t channels = panels.shape()[1] / 9;
    Tensor points(DType::f32, {panels.shape()[0], winograd::kPoints * channels, kWidth});
    pool.share(panels.shape()[0], points.byte_count(), [&](int64_t panel) {
      winograd::transform_panel(points.data<float>() + panel * points.shape()[1] * kWidth,
                                panels.data<float>() + panel * panels.shape()[1] * kWidth,
                                channels);
    });
    return points;
  });
}

}  // namespace anyshape
