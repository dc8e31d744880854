#include "passes/pipeline.h"

#include <chrono>
#include <cstdlib>

#include "base/error.h"
#include "ir/text.h"
#include "passes/passes.h"

namespace anyshape {
namespace {

bool is_listed(const char* variable, std::string_view pass) {
  const char* list = std::getenv(variable);
  if (list == nullptr) return false;
  return std::string_view(list) == "all" ||
         fmt::format(",{},", list).find(fmt::format(",{},", pass)) != std::string::npos;
}

bool is_debugging() {
#ifdef NDEBUG
  return std::getenv("ANYSHAPE_TRACE") != nullptr || std::getenv("ANYSHAPE_SKIP") != nullptr;
#else
  return true;
#endif
}

bool run_traced(std::string_view name, const std::function<bool(Graph&)>& run, Graph& graph) {
  const auto start = std::chrono::steady_clock::now();
  const bool changed = run(graph);
  if (is_listed("ANYSHAPE_TRACE", name)) {
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    const PrintOptions options{.store_tensor = [](const Tensor&) { return 0; }, .origins = false};
    fmt::print(stderr, "# {}: {:.2f} ms\n{}\n", name, time.count(),
               changed ? to_string(graph, options) : "# No change.");
  }
  try {
    if (is_debugging()) verify(graph);
  } catch (const Error& error) {
    internal_error(fmt::format("after {}: {}", name, error.what()), __FILE__, __LINE__);
  }
  return changed;
}

template <class Pass>
bool run_required(const Pass& pass, Graph& graph) {
  return run_traced(
      Pass::name, [&](Graph& each) { return pass.run(each); }, graph);
}

template <class Pass>
bool run(const Pass& pass, Graph& graph) {
  return !is_listed("ANYSHAPE_SKIP", Pass::name) && run_required(pass, graph);
}

void clean_up(Graph& graph, ConstantPool& pool) {
  constexpr int kMaxRounds = 8;
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = run(Simplify{}, graph);
    changed |= run(FoldConstants{pool}, graph);
    changed |= run(MergeDuplicates{}, graph);
  }
}

void prepare(Graph& graph, ConstantPool& pool, const SkipHiddenKeys& skip_hidden_keys) {
  graph.simplify_sizes();
  run_required(RemoveDeadCode{}, graph);
  // Before folding, which would turn the weights into floats.
  run(RecognizeQuantized{pool}, graph);
  // Patterns compare values by identity, so duplicates have to be merged first.
  clean_up(graph, pool);
  run(RecognizeNorms{}, graph);
  run(RecognizeGelu{}, graph);
  run(SimplifyAttention{}, graph);
  run(ShareHeads{}, graph);
  // While attention is still plain nodes, which these two know how to rebuild.
  const bool narrowed = run(NarrowReads{}, graph);
  if (run(FindDiagonals{}, graph) || narrowed) clean_up(graph, pool);
  // Before fusion, which would make the first matmul's scores an epilogue and store them.
  run(RecognizeAttention{}, graph);
  // The layers then share their ranges of keys, which say what padding can be left out.
  if (run(skip_hidden_keys, graph)) clean_up(graph, pool);
  if (run(RemovePadding{}, graph)) clean_up(graph, pool);
  // After recognition, which looks for reductions along the last axis.
  if (run(SinkTransposes{}, graph)) clean_up(graph, pool);
}

void lower(Graph& graph, ConstantPool& pool, const MergeProjections& merge_projections) {
  // Merging duplicates would undo this.
  run(InlineMasks{}, graph);
  // After quantization, which chooses for each layer by itself.
  run(merge_projections, graph);
  run_required(LowerMatMuls{pool}, graph);
  run_required(
      is_listed("ANYSHAPE_SKIP", FuseRegions::name) ? FuseRegions{.max_nodes = 1} : FuseRegions{},
      graph);
  // Last, because packing has by now replaced most of them.
  run_required(OwnConstants{pool}, graph);
}

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (const auto& node : graph.nodes()) {
    for (const Attribute& attribute : node->op().attributes()) {
      if (Function* const* function = std::get_if<Function*>(&attribute.field))
        for_each_graph(*(*function)->graph, visit);
    }
  }
}

void for_each_graph(Model& model, const std::function<void(Graph&)>& visit) {
  for (Graph& graph : model.graphs) for_each_graph(graph, visit);
}

}  // namespace

void run_pass(std::string_view name, const std::function<bool(Graph&)>& run, Model& model) {
  for_each_graph(model, [&](Graph& graph) { run_traced(name, run, graph); });
}

void optimize(Model& model) {
  ConstantPool pool;
  prepare(model, pool);
  lower(model, pool);
}

void prepare(Model& model, ConstantPool& pool, bool has_padding_mask) {
  // Older models hide a key by subtracting 10,000, which only the user can vouch for.
  const SkipHiddenKeys skip = has_padding_mask ? SkipHiddenKeys{.gap = 1000} : SkipHiddenKeys{};
  for_each_graph(model, [&](Graph& graph) { prepare(graph, pool, skip); });
}

void lower(Model& model, ConstantPool& pool) {
  MergeProjections merge{pool};
  for_each_graph(model, [&](Graph& graph) { merge.survey(graph); });
  for_each_graph(model, [&](Graph& graph) { lower(graph, pool, merge); });
  for (ModelInput& input : model.inputs) {
    if (input.default_value) input.default_value = pool.own(*input.default_value);
  }
}

}  // namespace anyshape
