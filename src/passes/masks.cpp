#include "passes/masks.h"

#include <algorithm>

#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {

bool LightValues::contains(const Value* x, int depth) {
  constexpr int kMostSteps = 100;
  const Node* node = x->node();
  if (node == nullptr) return true;
  if (const auto found = known_.find(x); found != known_.end()) return found->second;
  const bool is_light =
      depth < kMostSteps && !is_matmul(*node) && node->as<Region>() == nullptr &&
      dynamic_cast<const Control*>(&node->op()) == nullptr &&
      std::ranges::all_of(node->inputs(), [&](const Value* y) { return contains(y, depth + 1); });
  return known_[x] = is_light;
}

bool is_diagonal(const Value* x, int64_t first, int64_t second) {
  const auto* view = x->made_by<View>();
  return view != nullptr && std::ranges::all_of(view->index, [&](const sym::Int& e) {
           const Shape steps = as_affine(e, x->rank()).value().steps;
           return (steps[first] + steps[second]).is(0);
         });
}

}  // namespace anyshape
