#include "quantize/layers.h"

#include <fmt/format.h>

#include "ir/index_map.h"
#include "ir/ops.h"
#include "quantize/panels.h"

namespace anyshape {

std::optional<Layer> Layer::at(const Node& node, ConstantPool& pool) {
  // With less, rounding the left side takes longer than it saves.
  constexpr int64_t kLeastSide = 32;
  // Beyond this, a sum of 8-bit products could overflow.
  constexpr int64_t kMostDepth = 1 << 16;
  const auto weights =
      node.as<MatMul>() != nullptr ? ConstantMatrix::behind(node.input(1)) : std::nullopt;
  if (!weights || std::min(weights->depth, weights->columns) < kLeastSide ||
      weights->depth > kMostDepth || !node.input(0)->dim(-1).is_constant())
    return std::nullopt;
  const Layer layer{&node, *weights, measure_rows(*weights, pool)};
  return layer.largest_weight() <= kLargestWeight ? std::optional(layer) : std::nullopt;
}

std::string Layer::name() const {
  return fmt::format("{} [{}, {}]", node->origin(), weights.depth, weights.columns);
}

Value* Layer::windowed() const {
  const Value* windows = left()->made_by<Reshape>() != nullptr ? left()->operand(0) : nullptr;
  const auto* view = windows != nullptr ? windows->made_by<View>() : nullptr;
  const int64_t rows = left()->rank() - 1;
  if (view == nullptr || view->index.size() < 2 ||
      windows->rank() <= std::max(rows + 1, windows->operand(0)->rank()) ||
      !same(axes(windows->shape(), 0, rows), axes(left()->shape(), 0, rows)))
    return nullptr;
  Value* source = windows->operand(0);
  const int64_t last = windows->rank() - 1;
  const View others(view->shape, with_dim(view->index, source->rank() - 1, 0));
  return same(view->index.back(), index_symbol(last)) && !others.varies_along(last) &&
                 same(source->dim(-1), windows->dim(-1)) &&
                 fixed_dims(axes(windows->shape(), rows, last + 1))
             ? source
             : nullptr;
}

}  // namespace anyshape
