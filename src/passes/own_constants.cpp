#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {

bool OwnConstants::run(Graph& graph) const {
  return rewrite(graph, [&](Builder& b, const Node& node) -> Value* {
    const auto* constant = node.as<Constant>();
    return constant != nullptr && constant->value.is_borrowed()
               ? b.constant(pool.own(constant->value))
               : nullptr;
  });
}

}  // namespace anyshape
