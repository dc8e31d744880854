#include "quantize/quantize.h"

#include <algorithm>

#include "ir/ops.h"
#include "ir/ops/attention.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "quantize/narrow_layer.h"
#include "quantize/tables.h"

namespace anyshape {
namespace {

/// 4 bits save little on a small layer. They lose much on one that scores a vocabulary, and on a
/// convolution, which is bound by arithmetic and not by its weights.
bool is_sensitive(const Layer& layer) {
  const ConstantMatrix& weights = layer.weights;
  return weights.depth * weights.columns < 1 << 17 || weights.columns > 16 * weights.depth ||
         layer.windowed() != nullptr;
}

/// The first layer of a network for images or sound. It looks for small differences among large
/// values, which 8 bits blur.
bool reads_raw_signal(const Layer& layer) {
  constexpr int64_t kMostChannels = 4;
  return layer.windowed() != nullptr && *layer.windowed()->dim(-1).constant() <= kMostChannels;
}

class Quantizer {
 public:
  Quantizer(const Quantize& pass, const Graph& graph) : pass_(pass) {
    std::unordered_map<const Value*, std::vector<Layer>> by_left;
    for (const auto& node : graph.nodes()) {
      if (const std::optional<Layer> layer = Layer::at(*node, pass.pool)) {
        layers_.push_back(*layer);
        by_left[layer->left()].push_back(*layer);
      }
    }
    for (const Layer& layer : layers_) narrow(layer, by_left.at(layer.left()));
  }

  Value* replace(Builder& b, const Node& node) const {
    if (const auto found = narrow_.find(&node); found != narrow_.end())
      return found->second.multiply(b, *std::ranges::find(layers_, &node, &Layer::node));
    const std::optional<Table> table = Table::at(node, pass_.pool);
    return table ? look_up(b, *table) : nullptr;
  }

  /// Only int16 is precise enough for scores. Its rounding of the values depends on all keys, which
  /// the other precisions rule out.
  bool narrow_attention(const Node& node) const {
    const std::optional<AttentionParts> parts = AttentionParts::of(node);
    if (!parts || parts->first->as<MatMul>()->allows_int16) return false;
    const std::string name = parts->first->origin() + " and the rest of its attention";
    if (wanted(name) != Precision::int16) return false;
    for (const Node* matmul : {parts->first, parts->second})
      static_cast<MatMul&>(matmul->op()).allows_int16 = true;
    note({name, Precision::int16});
    return true;
  }

 private:
  Precision wanted(const std::string& name) const {
    const auto found = pass_.choices.exceptions.find(name);
    return found != pass_.choices.exceptions.end() ? found->second : pass_.choices.precision;
  }

  void note(Quantized entry) const {
    if (pass_.record != nullptr &&
        std::ranges::count(*pass_.record, entry.name, &Quantized::name) == 0)
      pass_.record->push_back(std::move(entry));
  }

  void narrow(const Layer& layer, std::span<const Layer> sharers) {
    // float16 has few digits left for weights that are all smaller than this.
    constexpr float kLeastForF16 = 0x1p-10F;
    Precision precision = wanted(layer.name());
    if (precision == Precision::int4 && is_sensitive(layer)) precision = Precision::int8;
    if (precision == Precision::int8 && reads_raw_signal(layer)) precision = Precision::int16;
    if (precision == Precision::fp16 && layer.largest_weight() < kLeastForF16)
      precision = Precision::fp32;
    if (precision == Precision::fp32) return note({layer.name(), precision});
    // All sharers go by the first, so that they round their left side alike and only once.
    const auto range = pass_.choices.ranges.find(sharers[0].name());
    const bool is_known = range != pass_.choices.ranges.end() &&
                          layer.observed()->dim(-1).is(std::ssize(range->second.most));
    const NarrowLayer& made = narrow_
                                  .try_emplace(layer.node, layer, precision, sharers,
                                               is_known ? &range->second : nullptr, pass_.pool)
                                  .first->second;
    note({layer.name(), precision, made.weight_error(), made.has_fixed_scale()});
  }

  Value* look_up(Builder& b, const Table& table) const {
    Precision precision = std::min(wanted(table.name()), Precision::int8);
    for (const Layer& layer : layers_) {
      const auto found = narrow_.find(layer.node);
      if (precision == Precision::fp32 || found == narrow_.end() || !found->second.has_columns() ||
          std::min(wanted(layer.name()), Precision::int8) != precision || !table.is_tied_to(layer))
        continue;
      note({table.name(), precision, found->second.weight_error()});
      return found->second.look_up(b, table.positions(b, pass_.pool));
    }
    // Only a matmul gains from int16.
    if (precision == Precision::int16) precision = Precision::fp16;
    double error = 0;
    Value* result =
        precision != Precision::fp32 ? table.look_up(b, precision, pass_.pool, error) : nullptr;
    note({table.name(), precision, error});
    return result;
  }

  const Quantize& pass_;
  std::vector<Layer> layers_;
  std::unordered_map<const Node*, NarrowLayer> narrow_;
};

}  // namespace

bool Quantize::run(Graph& graph) const {
  const Quantizer quantizer(*this, graph);
  bool changed =
      rewrite(graph, [&](Builder& b, const Node& node) { return quantizer.replace(b, node); });
  // Layers that share a left side have each rounded it.
  if (changed) MergeDuplicates().run(graph);
  for (const auto& node : graph.nodes()) changed |= quantizer.narrow_attention(*node);
  return changed;
}

}  // namespace anyshape
