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

/// The fork on data at which two ways part. Null if they part on entry.
const Check* data_fork_between(const Graph& graph, const std::vector<bool>& way,
                               const std::vector<bool>& other) {
  auto shared = std::ranges::mismatch(way, other).in1 - way.begin();
  for (const Sizes::Rule& rule : graph.sizes().rules()) {
    if ((is_fork(rule) || is_data_fork(rule)) && shared-- == 0)
      return is_data_fork(rule) ? &rule.check : nullptr;
  }
  return nullptr;
}

/// Moves on to the next way. Returns false after the last.
bool advance(Forks& forks) {
  while (!forks.taken.empty() && !forks.taken.back()) forks.taken.pop_back();
  if (forks.taken.empty()) return false;
  forks.taken.back() = false;
  forks.passed = 0;
  return true;
}

class Search {
 public:
  void try_way(const std::function<void(Graph&, Forks&)>& build, Forks& forks) {
    if (built_.size() + failed_.size() == kMaxWays) refuse_many_ways();
    Graph graph;
    try {
      build(graph, forks);
    } catch (const Error& error) {
      if (forks.passed == 0) throw;
      note_forks(graph);
      failed_.push_back(
          {forks.taken, refusing_graph(graph, error.what()), error.what(), graph.nodes().size()});
      return;
    }
    note_forks(graph);
    if (const Check* fork = data_fork_from_built(forks.taken)) {
      fail(
          "Cannot compile {}. Its rank would depend on data. Name its axes, or give its list a "
          "fixed length.",
          fork->origin);
    }
    built_.push_back({forks.taken, std::move(graph)});
  }

  Ways finish() {
    // The way that got furthest is most likely the one that the model was written for.
    if (built_.empty()) throw Error(std::ranges::max_element(failed_, {}, &Way::node_count)->error);
    Ways ways;
    for (Way& way : failed_) {
      if (data_fork_from_built(way.taken) == nullptr) ways.refusing.push_back(std::move(way.graph));
    }
    for (Way& way : built_) ways.built.push_back(std::move(way.graph));
    return ways;
  }

 private:
  struct Way {
    std::vector<bool> taken;
    Graph graph;
    std::string error = {};
    size_t node_count = 0;  // When the error came.
  };

  const Check* data_fork_from_built(const std::vector<bool>& taken) const {
    for (const Way& way : built_) {
      if (const Check* fork = data_fork_between(way.graph, way.taken, taken)) return fork;
    }
    return nullptr;
  }

  void note_forks(const Graph& graph) {
    for (const Sizes::Rule& rule : graph.sizes().rules()) {
      if (is_fork(rule) || is_data_fork(rule)) origins_.insert(rule.check.origin);
    }
  }

  [[noreturn]] void refuse_many_ways() const {
    fail(
        "The model's ranks depend on its sizes in more than {} ways, at {}. Fix the lengths of its "
        "lists, or bound its dims to exclude 1.",
        kMaxWays, join(origins_, std::identity()));
  }

  std::vector<Way> built_;
  std::vector<Way> failed_;
  std::set<std::string> origins_;
};

}  // namespace

Ways build_each_way(const std::function<void(Graph&, Forks&)>& build) {
  Search search;
  Forks forks;
  do {
    search.try_way(build, forks);
  } while (advance(forks));
  return search.finish();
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
