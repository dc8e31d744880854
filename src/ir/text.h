// The text form of graphs. Engine files hold it, so what it once meant it must always mean.
//
//   graph(x: f32[seq]) where seq <= 512 {
//     y = view(x, shape=[min(seq, 512)], index=[$0])
//     return exp(y)
//   }
#pragma once

#include <functional>
#include <string>

#include "ir/graph.h"

namespace anyshape {

struct PrintOptions {
  /// If set, a large tensor is written as the number that this returns for it.
  std::function<size_t(const Tensor&)> store_tensor = {};
  bool origins = true;
};

std::string to_string(const Graph& graph, const PrintOptions& options = {});

/// Gives the elements of the tensor that PrintOptions::store_tensor numbered.
using LoadTensor = std::function<Tensor(size_t number, DType, std::vector<int64_t> shape)>;

/// Reads and verifies a graph. Throws Error.
Graph parse_graph(std::string_view text, const LoadTensor& load_tensor = {});

}  // namespace anyshape
