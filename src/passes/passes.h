// Each pass maps a valid graph to a valid one, in any order and any number of times, and returns
// whether it changed anything.
#pragma once

#include <string_view>

#include "ir/graph.h"
#include "passes/constant_pool.h"

namespace anyshape {

/// Applies algebraic identities, composes views, does elementwise work before it is broadcast, and
/// replaces tensors that depend on sizes alone.
struct Simplify {
  static constexpr std::string_view name = "simplify";
  bool run(Graph& graph) const;
};

/// Finds matmuls and convolutions of dequantized 8-bit values by constant ones, and multiplies the
/// integers instead.
struct RecognizeQuantized {
  static constexpr std::string_view name = "recognize-quantized";
  ConstantPool& pool;
  bool run(Graph& graph) const;
};

/// Evaluates nodes whose operands are constant, unless that would make a larger constant.
struct FoldConstants {
  static constexpr std::string_view name = "fold-constants";
  ConstantPool& pool;
  bool run(Graph& graph) const;
};

struct MergeDuplicates {
  static constexpr std::string_view name = "merge-duplicates";
  bool run(Graph& graph) const;
};

struct RemoveDeadCode {
  static constexpr std::string_view name = "remove-dead-code";
  bool run(Graph& graph) const;
};

/// Finds layer norm and RMS norm spelled out in means and square roots.
struct RecognizeNorms {
  static constexpr std::string_view name = "recognize-norms";
  bool run(Graph& graph) const;
};

/// Finds GELU spelled out with erf or tanh, with its factors in any order.
struct RecognizeGelu {
  static constexpr std::string_view name = "recognize-gelu";
  bool run(Graph& graph) const;
};

/// Moves constant factors from the sides of a matmul to its result, and guards against NaN into the
/// softmax that they follow.
struct SimplifyAttention {
  static constexpr std::string_view name = "simplify-attention";
  bool run(Graph& graph) const;
};

/// Where attention reads keys and values that are repeated for several query heads, splits the axis
/// of heads in two. The repeats then become a view, and are never copied.
struct ShareHeads {
  static constexpr std::string_view name = "share-heads";
  bool run(Graph& graph) const;
};

/// Computes only the part of each value that is read, where that spares a matmul. So a classifier's
/// last layer runs for one token, and logits for the last position.
struct NarrowReads {
  static constexpr std::string_view name = "narrow-reads";
  bool run(Graph& graph) const;
};

/// Computes what depends on two axes through their difference alone once for each diagonal, as a
/// causal mask or a bias by distance does. It then takes memory linear in the length.
struct FindDiagonals {
  static constexpr std::string_view name = "find-diagonals";
  bool run(Graph& graph) const;
};

/// Makes one region of each matmul, softmax and matmul, with all that is done to the scores
/// between them. Any mask, scale or bias fits, so no list of spellings is needed.
struct RecognizeAttention {
  static constexpr std::string_view name = "recognize-attention";
  bool run(Graph& graph) const;
};

/// Gives each attention the range of keys that its masks leave each query. A key is hidden if they
/// put it more than `gap` below another, which the scores are taken never to make up.
struct SkipHiddenKeys {
  static constexpr std::string_view name = "skip-hidden-keys";
  /// Scores that large would be rounded in steps of 8, which leaves a softmax no meaning.
  double gap = 1e8;
  bool run(Graph& graph) const;
};

/// Finds the tokens of a batch that no output depends on, and runs the layers on the others,
/// packed.
struct RemovePadding {
  static constexpr std::string_view name = "remove-padding";
  bool run(Graph& graph) const;
};

/// Computes masks over queries and keys inside each kernel that reads them, so that none is stored.
struct InlineMasks {
  static constexpr std::string_view name = "inline-masks";
  bool run(Graph& graph) const;
};

/// Moves transposes that change the last axis past the work that follows them. Between two
/// convolutions they then cancel, and that work becomes an epilogue.
struct SinkTransposes {
  static constexpr std::string_view name = "sink-transposes";
  bool run(Graph& graph) const;
};

/// Makes one layer of those that share their input, as queries, keys and values do.
struct MergeProjections {
  static constexpr std::string_view name = "merge-projections";
  using Weights = std::vector<const std::byte*>;
  ConstantPool& pool;
  std::unordered_map<const std::byte*, Weights> partners = {};  // Empty where graphs disagree.
  /// Call it for each graph first. Weights that two would merge differently stay apart, so that
  /// they are stored once.
  void survey(const Graph& graph);
  bool run(Graph& graph) const;
};

/// Packs constant float32 matrices into panels. Matmuls of other types, which have no kernel of
/// their own, become sums of products.
struct LowerMatMuls {
  static constexpr std::string_view name = "lower-matmuls";
  ConstantPool& pool;
  bool run(Graph& graph) const;
};

/// Puts every node that computes into a region, which is what back ends run.
struct FuseRegions {
  static constexpr std::string_view name = "fuse-regions";
  size_t max_nodes = 64;
  bool run(Graph& graph) const;
};

/// Copies the constants that are still borrowed from the model's file, which may change or go.
struct OwnConstants {
  static constexpr std::string_view name = "own-constants";
  ConstantPool& pool;
  bool run(Graph& graph) const;
};

}  // namespace anyshape
