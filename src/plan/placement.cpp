#include "plan/placement.h"

#include <algorithm>

#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

bool is_computed(const Value* x) {
  return x->made_by<Region>() != nullptr || x->made_by<Concat>() != nullptr;
}

/// Whether a region quantizes the rows of `x` or its only matmul has `x` as its left side, and
/// nothing else in it reads `x`.
bool reads_as_left_side(const Node* reader, const Value* x) {
  const auto* region = reader != nullptr ? reader->as<Region>() : nullptr;
  if (region == nullptr || std::ranges::count(reader->inputs(), x) != 1) return false;
  const Value* parameter =
      region->body->inputs()[std::ranges::find(reader->inputs(), x) - reader->inputs().begin()]
          .value.get();
  const std::vector<const Node*> matmuls = find_matmuls(*region->body);
  const Value* result = region->body->outputs()[0];
  const Node* first = result->made_by<QuantizeRows>() != nullptr
                          ? result->node()
                          : (matmuls.size() == 1 ? matmuls[0] : nullptr);
  return first != nullptr && first->input(0) == parameter &&
         count_uses(*region->body).at(parameter) == 1;
}

}  // namespace

Placement::Placement(const Graph& graph) {
  for (const auto& node : graph.nodes()) {
    for (const Value* input : node->inputs()) readers_[input].push_back(node.get());
  }
  for (const Value* output : graph.outputs()) readers_[output].push_back(nullptr);
  for (const auto& node : graph.nodes()) {
    if (node->as<Reshape>() != nullptr) prefer_dense(node->input(0));
  }
  for (const Value* output : graph.outputs()) prefer_dense(output);
}

void Placement::prefer_dense(const Value* x) {
  const auto* view = x->made_by<View>();
  if (view == nullptr || x->operand(0)->made_by<Region>() == nullptr || !is_spare(x->operand(0)))
    return;
  const Value* source = x->operand(0);
  if (source->rank() == 0 || !invert(view->index, view->shape, source->shape())) return;
  const Shape strides =
      as_affine(dot(*invert(view->index, view->shape, source->shape()), dense_strides(view->shape)),
                source->rank())
          .value()
          .steps;
  // Kernels write whole rows.
  if (strides.back().is(1)) strides_[source] = strides;
}

const Shape* Placement::strides(const Value* x) const {
  return strides_.contains(x) ? &strides_.at(x) : nullptr;
}

bool Placement::is_spare(const Value* x) const {
  if (!is_computed(x) || !readers_.contains(x) || readers_.at(x).size() != 1) return false;
  // Writing to a concat would change the parts that lie in it.
  return x->made_by<Concat>() == nullptr ||
         std::ranges::all_of(x->node()->inputs(), [&](const Value* part) {
           return concat(part) == nullptr || is_spare(part);
         });
}

const Node* Placement::concat(const Value* x) const {
  if (!is_computed(x) || !readers_.contains(x)) return nullptr;
  const Node* found = nullptr;
  for (const Node* reader : readers_.at(x)) {
    // An output or a reshape is better off dense.
    if (reader == nullptr || reader->as<Reshape>() != nullptr) return nullptr;
    if (reader->as<Concat>() == nullptr) continue;
    if (found != nullptr) return nullptr;
    found = reader;
  }
  return found;
}

bool Placement::is_only_matmul_depth(const Node& reshape) const {
  const Value* x = reshape.output();
  const Value* source = reshape.input(0);
  const int64_t leading = x->rank() - 1;
  return leading > 0 && source->rank() > leading &&
         same(axes(x->shape(), 0, leading), axes(source->shape(), 0, leading)) &&
         readers_.contains(x) && std::ranges::all_of(readers_.at(x), [&](const Node* reader) {
           return reads_as_left_side(reader, x);
         });
}

}  // namespace anyshape
