#include "frontend/ways.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "ir/compose/forks.h"

namespace anyshape {
namespace {

constexpr int kMaxWays = 64;

/// A graph with the inputs and the entry checks of one that could not be finished, and then a check
/// that no call passes.
Graph refusing_graph(const Graph& unfinished, std::string_view reason) {
  Graph graph;
  for (const Graph::Input& input : unfinished.inputs()) {
    if (input.symbol) {
      graph.add_size_input(input.name, *input.symbol);
    } else {
      graph.add_input(input.name, input.declared);
    }
  }
  for (const Sizes::Rule& rule : unfinished.sizes().rules()) {
    const bool is_check = rule.kind == Sizes::Rule::Kind::check;
    if (unfinished.facts().stage(is_check ? sym::Expr(rule.check.condition)
                                          : sym::Expr(rule.symbol)) > 0)
      continue;
    is_check ? graph.sizes().add(rule.check) : graph.sizes().define(rule.symbol, rule.definition);
  }
  if (reason.ends_with('.')) reason.remove_suffix(1);
  graph.sizes().add({Check::Kind::require, false, "The model",
                     fmt::format("cannot run with the ranks that these sizes give. {}", reason)});
  return graph;
}

/// Moves on to the next way. Returns false after the last.
bool advance(Forks& forks) {
  while (!forks.taken.empty() && !forks.taken.back()) forks.taken.pop_back();
  if (forks.taken.empty()) return false;
  forks.taken.back() = false;
  forks.passed = 0;
  return true;
}

[[noreturn]] void refuse_many_ways(const Ways& ways) {
  std::set<std::string> origins;
  for (const auto* graphs : {&ways.built, &ways.refusing}) {
    for (const Graph& graph : *graphs) {
      for (const Sizes::Rule& rule : graph.sizes().rules()) {
        if (is_fork(rule)) origins.insert(rule.check.origin);
      }
    }
  }
  fail(
      "The model's ranks depend on its sizes in more than {} ways, at {}. Fix the lengths of its "
      "lists, or bound its dims to exclude 1.",
      kMaxWays, join(origins, std::identity()));
}

}  // namespace

Ways build_each_way(const std::function<void(Graph&, Forks&)>& build) {
  Ways ways;
  std::exception_ptr error;
  size_t most_nodes = 0;
  Forks forks;
  do {
    if (ways.built.size() + ways.refusing.size() == kMaxWays) refuse_many_ways(ways);
    Graph graph;
    try {
      build(graph, forks);
      ways.built.push_back(std::move(graph));
    } catch (const Error& reason) {
      if (forks.passed == 0) throw;
      // The way that got furthest is most likely the one that the model was written for.
      if (graph.nodes().size() >= most_nodes) error = std::current_exception();
      most_nodes = std::max(most_nodes, graph.nodes().size());
      ways.refusing.push_back(refusing_graph(graph, reason.what()));
    }
  } while (advance(forks));
  if (ways.built.empty()) std::rethrow_exception(error);
  return ways;
}

std::vector<Graph> all_graphs(Ways ways) {
  // The first graph describes the outputs, so it must be a real one.
  std::vector<Graph>& graphs = ways.built;
  for (Graph& graph : ways.refusing) {
    Builder b(graph);
    graph.set_outputs(std::vector(graphs[0].outputs().size(), b.scalar(0, DType::f32)));
    graphs.push_back(std::move(graph));
  }
  return std::move(graphs);
}

}  // namespace anyshape
