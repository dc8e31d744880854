#include <unordered_set>

#include "base/error.h"
#include "ir/graph.h"
#include "ir/index_map.h"
#include "ir/ops/sources.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : facts_(graph.facts()) {
    for (const Sizes::Rule& rule : graph.sizes().rules()) {
      if (rule.kind == Sizes::Rule::Kind::read) reads_.push_back(rule.symbol);
      check_symbols(rule.definition, INT32_MAX);
      check_symbols(rule.check.condition, INT32_MAX);
      for (const sym::Int& value : rule.check.values) check_symbols(value, INT32_MAX);
    }
    check_graph(graph);
    if (stage_ < reads_.size()) fail("No node reads the size {}.", reads_[stage_]);
  }

 private:
  void check_graph(const Graph& graph) {
    std::unordered_set<const Value*> defined;
    const auto check_defined = [&](const std::vector<Value*>& values) {
      for (const Value* value : values) {
        if (!defined.contains(value)) fail("A value is used before it is defined.");
      }
    };
    for (const Graph::Input& input : graph.inputs()) {
      for (const sym::Int& dim : input.declared.shape) check_symbols(dim, stage_);
      defined.insert(input.value.get());
    }
    for (const auto& node : graph.nodes()) {
      check_defined(node->inputs());
      check_node(*node);
      for (const auto& output : node->outputs()) defined.insert(output.get());
    }
    check_defined(graph.outputs());
  }

  void check_node(const Node& node) {
    for (const sym::Int& symbol : node.op().defined_symbols()) {
      if (stage_ == reads_.size() || !same(symbol, reads_[stage_++])) {
        fail("The size {} is not the next to be read.", symbol);
      }
    }
    for (const Attribute& attribute : node.op().attributes()) {
      std::visit(
          [&]<class T>(T* field) {
            if constexpr (std::is_base_of_v<sym::Expr, T>) check_symbols(*field, stage_);
            if constexpr (std::is_same_v<T, std::shared_ptr<Graph>>) check_graph(**field);
            if constexpr (std::is_same_v<T, Function>) verify(*field->graph);
            if constexpr (std::is_same_v<T, Shape>) {
              for (const sym::Int& dim : *field)
                check_symbols(dim, stage_, attribute.name == "index");
            }
          },
          attribute.field);
    }
    const std::vector<Type> types = node.op().infer({node.op().name(), node.inputs(), facts_});
    for (size_t i = 0; i < types.size(); ++i) {
      const Type& held = node.outputs().at(i)->type();
      if (held.dtype != types[i].dtype || !proves_equal(facts_, held.shape, types[i].shape)) {
        fail("{} gives {}, not {}.", node.op().name(), to_string(types[i]), to_string(held));
      }
    }
  }

  void check_symbols(const sym::Expr& e, size_t stage, bool may_index = false) const {
    for (const sym::Int& symbol : sym::symbols_of(e)) {
      if (may_index && index_axis(symbol)) continue;
      if (!facts_.is_declared(symbol) || facts_.stage(symbol) > stage) {
        fail("The size {} is used before it is defined.", symbol);
      }
    }
  }

  const sym::Facts& facts_;
  Shape reads_;
  size_t stage_ = 0;
};

}  // namespace

void verify(const Graph& graph) { const Verifier verifier(graph); }

}  // namespace anyshape
