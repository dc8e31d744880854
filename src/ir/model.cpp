#include "ir/model.h"

#include <algorithm>

#include "base/error.h"
#include "ir/text.h"

namespace anyshape {
namespace {

bool matches(const Type& declared, const Type& labelled) {
  return declared.dtype == labelled.dtype &&
         std::ranges::equal(
             declared.shape, labelled.shape, [](const sym::Int& dim, const sym::Int& label) {
               return same(dim, label) || (!dim.is_constant() && !label.is_constant());
             });
}

bool matches(const Graph& graph, const Model& model, bool may_omit) {
  size_t next = 0;
  for (const ModelInput& input : model.inputs) {
    if (next < graph.inputs().size() && graph.inputs()[next].name == input.name) {
      const Graph::Input& read = graph.inputs()[next++];
      if (!matches(read.declared, input.type) ||
          read.symbol.has_value() != input.size_label.has_value())
        return false;
    } else if (!may_omit || !input.default_value || input.is_state) {
      return false;
    }
  }
  return next == graph.inputs().size() && graph.outputs().size() == model.output_names.size();
}

}  // namespace

size_t Model::state_count() const {
  return std::ranges::count(inputs, true, &ModelInput::is_state);
}

Model Model::clone() const {
  Model copy{inputs, output_names, {}, signature, notes};
  std::vector<Tensor> tensors;
  const auto store = [&](const Tensor& tensor) {
    tensors.push_back(tensor);
    return tensors.size() - 1;
  };
  for (const Graph& graph : graphs) {
    copy.graphs.push_back(parse_graph(
        to_string(graph, {.store_tensor = store}),
        [&](size_t number, DType, const std::vector<int64_t>&) { return tensors[number]; }));
  }
  return copy;
}

void verify(const Model& model) {
  const auto is_matching = [&](const Graph& graph) {
    return matches(graph, model, &graph != &model.graphs.back());
  };
  if (model.graphs.empty() || model.state_count() > model.output_names.size() ||
      !std::ranges::all_of(model.graphs, is_matching)) {
    fail("The model's graphs do not match its inputs and outputs.");
  }
}

}  // namespace anyshape
