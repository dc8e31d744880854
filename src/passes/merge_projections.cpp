#include <algorithm>
#include <cstring>
#include <map>

#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/pack_weights.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// The constant behind a view that repeats it for each row.
const Tensor* column_constants(const Value* x) {
  const auto* view = x->made_by<View>();
  const auto* constant = view != nullptr ? x->operand(0)->made_by<Constant>() : nullptr;
  return constant != nullptr && same(view->index, {index_symbol(x->rank() - 1)}) &&
                 same(x->operand(0)->shape(), {x->dim(-1)})
             ? &constant->value
             : nullptr;
}

/// Where a matmul's weights start, or null for any other node.
const std::byte* weights_of(const Node& node) {
  if (node.as<MatMul>() != nullptr) {
    const std::optional<ConstantMatrix> matrix = ConstantMatrix::behind(node.input(1));
    return matrix ? matrix->address(0, 0) : nullptr;
  }
  const auto is_constant = [](const Value* x) { return x->made_by<Constant>() != nullptr; };
  return node.as<NarrowLinear>() != nullptr &&
                 std::all_of(node.inputs().begin() + 1, node.inputs().end(), is_constant)
             ? node.input(1)->made_by<Constant>()->value.data()
             : nullptr;
}

/// A layer: a matmul by weights, and the scales and bias that follow.
struct Projection {
  /// A cast, or a function of the result so far and of `other`.
  struct Step {
    const Node* node;
    const Value* other;
  };

  const Node* matmul;
  std::vector<Step> steps = {};
  const Tensor* bias = nullptr;
  const Value* result = matmul->output();

  int64_t columns() const { return result->dim(-1).constant().value(); }
};

class Finder {
 public:
  explicit Finder(const Graph& graph) {
    for (const auto& node : graph.nodes()) {
      for (const Value* input : node->inputs()) readers_[input].push_back(node.get());
    }
    for (const Value* output : graph.outputs()) readers_[output].push_back(nullptr);
  }

  /// Nothing if other work would join its kernel, which merging would undo.
  std::optional<Projection> at(const Node& node) const {
    if (weights_of(node) == nullptr ||
        node.output()->dim(-1).constant().value_or(1) % Linear::kPanelWidth != 0)
      return std::nullopt;
    Projection layer{&node};
    while (layer.bias == nullptr && extend(layer)) {
    }
    const auto is_view = [](const Node* reader) {
      return reader != nullptr &&
             (reader->as<View>() != nullptr || reader->as<Reshape>() != nullptr);
    };
    return std::ranges::all_of(readers_.at(layer.result), is_view) ? std::optional(layer)
                                                                   : std::nullopt;
  }

 private:
  bool extend(Projection& layer) const {
    const std::vector<const Node*>& readers = readers_.at(layer.result);
    const Node* next = readers.size() == 1 ? readers[0] : nullptr;
    if (next == nullptr || next->outputs().size() != 1) return false;
    const Value* y = next->output();
    const Value* other = is(y, Fn::add) || is(y, Fn::mul)
                             ? next->input(next->input(0) == layer.result ? 1 : 0)
                             : nullptr;
    const Tensor* constants = other != nullptr ? column_constants(other) : nullptr;
    if (constants != nullptr && is(y, Fn::add) && y->dtype() == DType::f32) {
      layer.bias = constants;
    } else if (constants != nullptr || next->as<Cast>() != nullptr ||
               (other != nullptr && is_row_scale(other, layer))) {
      layer.steps.push_back({next, other});
    } else {
      return false;
    }
    layer.result = y;
    return true;
  }

  /// The scales that come with a quantized left side.
  static bool is_row_scale(const Value* x, const Projection& layer) {
    const Value* left = layer.matmul->input(0);
    return x->made_by<View>() != nullptr && left->made_by<View>() != nullptr &&
           x->operand(0) == left->operand(0) && !varies_along(x, x->rank() - 1);
  }

  std::unordered_map<const Value*, std::vector<const Node*>> readers_;  // Null for an output.
};

bool are_alike(const Projection& a, const Projection& b) {
  const auto* one = a.matmul->as<NarrowLinear>();
  const auto* other = b.matmul->as<NarrowLinear>();
  if ((one == nullptr) != (other == nullptr) || a.result->dtype() != b.result->dtype() ||
      (one != nullptr && (one->format != other->format || one->block != other->block)))
    return false;
  return std::ranges::equal(
      a.steps, b.steps, [](const Projection::Step& x, const Projection::Step& y) {
        if (x.node->op().name() != y.node->op().name() ||
            x.node->output()->dtype() != y.node->output()->dtype())
          return false;
        const bool is_by_column = x.other != nullptr && column_constants(x.other) != nullptr;
        return x.other == nullptr || (is_by_column ? column_constants(y.other) != nullptr
                                                   : same(x.other->made_by<View>()->index,
                                                          y.other->made_by<View>()->index));
      });
}

/// Builds one layer with the columns of several.
class Merger {
 public:
  Merger(Builder& b, const std::vector<Projection>& layers, ConstantPool& pool)
      : b_(b), layers_(layers), pool_(pool) {
    for (const Projection& layer : layers) columns_ += layer.columns();
  }

  /// `left` is what their left side has become.
  Value* build(Value* left) const {
    Value* y = multiply(left);
    for (size_t i = 0; i < layers_[0].steps.size(); ++i) {
      const Projection::Step& step = layers_[0].steps[i];
      std::vector<Value*> operands{y};
      if (step.other != nullptr && column_constants(step.other) != nullptr) {
        Value* all =
            join([&](const Projection& layer) { return *column_constants(layer.steps[i].other); });
        operands.push_back(b_.broadcast_to(all, y->shape()));
      } else if (step.other != nullptr) {
        operands.push_back(
            b_.view(left->operand(0), y->shape(), step.other->made_by<View>()->index));
      }
      y = b_.add_like(*step.node, operands);
    }
    if (std::ranges::none_of(layers_,
                             [](const Projection& layer) { return layer.bias != nullptr; }))
      return y;
    return b_.apply(Fn::add, {y, join([](const Projection& layer) {
                                if (layer.bias != nullptr) return *layer.bias;
                                Tensor zeros(DType::f32, {layer.columns()});
                                std::fill_n(zeros.data<float>(), layer.columns(), -0.0F);
                                return zeros;
                              })});
  }

 private:
  Value* multiply(Value* left) const {
    const Node& first = *layers_[0].matmul;
    std::vector<Value*> operands{left};
    if (const auto* narrow = first.as<NarrowLinear>()) {
      for (size_t i = 1; i < first.inputs().size(); ++i)
        operands.push_back(join([&](const Projection& layer) {
          return layer.matmul->input(i)->made_by<Constant>()->value;
        }));
      return b_.add(NarrowLinear(narrow->packing().packing, columns_, narrow->block), operands);
    }
    std::vector<ConstantMatrix> matrices;
    for (const Projection& layer : layers_)
      matrices.push_back(ConstantMatrix::behind(layer.matmul->input(1)).value());
    return b_.add(Linear(columns_), {left, b_.constant(pack_panels(matrices, pool_))});
  }

  /// A tensor of each layer, one after the other.
  Value* join(const std::function<Tensor(const Projection&)>& part_of) const {
    std::vector<Tensor> parts;
    std::vector<int64_t> recipe;
    std::vector<int64_t> shape = part_of(layers_[0]).shape();
    shape[0] = 0;
    for (const Projection& layer : layers_) {
      recipe.push_back(pool_.identify(parts.emplace_back(part_of(layer))));
      shape[0] += parts.back().shape()[0];
    }
    return b_.constant(pool_.derive(parts[0], recipe, [&] {
      Tensor whole(parts[0].dtype(), shape);
      std::byte* to = whole.data();
      for (const Tensor& part : parts) to = std::copy_n(part.data(), part.byte_count(), to);
      return whole;
    }));
  }

  Builder& b_;
  const std::vector<Projection>& layers_;
  ConstantPool& pool_;
  int64_t columns_ = 0;
};

/// Layers that can be merged, by the matmul of the first.
using Groups = std::unordered_map<const Node*, std::vector<Projection>>;

Groups find_groups(const Graph& graph) {
  const Finder finder(graph);
  std::unordered_map<const Value*, std::vector<const Node*>> leaders;  // By their left side.
  Groups groups;
  for (const auto& node : graph.nodes()) {
    const std::optional<Projection> layer = finder.at(*node);
    if (!layer) continue;
    std::vector<const Node*>& others = leaders[node->input(0)];
    const auto alike = std::ranges::find_if(
        others, [&](const Node* other) { return are_alike(groups.at(other)[0], *layer); });
    groups[alike != others.end() ? *alike : others.emplace_back(node.get())].push_back(*layer);
  }
  return groups;
}

}  // namespace

void MergeProjections::survey(const Graph& graph) {
  std::unordered_map<const Node*, Weights> merged_with;
  for (const auto& [leader, layers] : find_groups(graph)) {
    Weights all;
    for (const Projection& layer : layers) all.push_back(weights_of(*layer.matmul));
    for (const Projection& layer : layers) merged_with[layer.matmul] = all;
  }
  for (const Node* matmul : find_matmuls(graph)) {
    Weights& agreed = partners.try_emplace(weights_of(*matmul), merged_with[matmul]).first->second;
    if (agreed != merged_with[matmul]) agreed.clear();
  }
}

bool MergeProjections::run(Graph& graph) const {
  Groups groups = find_groups(graph);
  const auto stays_apart = [&](const Projection& layer) {
    const auto found = partners.find(weights_of(*layer.matmul));
    return found != partners.end() && found->second.empty();
  };
  std::erase_if(groups, [&](const auto& group) {
    return group.second.size() < 2 || std::ranges::any_of(group.second, stays_apart);
  });
  if (groups.empty()) return false;

  std::unordered_map<const Value*, Value*> parts;
  return rewrite(graph, [&](Builder& b, const Node& node) -> Value* {
    if (const auto group = groups.find(&node); group != groups.end()) {
      Value* all = Merger(b, group->second, pool).build(node.input(0));
      int64_t first = 0;
      for (const Projection& layer : group->second) {
        parts[layer.result] = b.slice(all, all->rank() - 1, first, layer.columns());
        first += layer.columns();
      }
    }
    const auto part = parts.find(node.output());
    return part != parts.end() ? part->second : nullptr;
  });
}

}  // namespace anyshape
