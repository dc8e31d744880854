#pragma once

#include <functional>
#include "ir/model.h"
#include "passes/constant_pool.h"

namespace anyshape {

/// Takes the graphs of a model from a front end to the form that plans and engine files hold.
///
/// Two environment variables, each a comma-separated list of pass names or "all", help to debug:
/// ANYSHAPE_TRACE prints the graph and the time after those passes, and ANYSHAPE_SKIP leaves them
/// out. With either set, and in debug builds, the graph is verified after every pass.
void optimize(Model& model);

/// Its two halves. Between them, matmuls by constants are still plain, for quantization to take.
void prepare(Model& model, ConstantPool& pool, bool has_padding_mask = false);
void lower(Model& model, ConstantPool& pool);

/// Runs a pass on each graph of the model and on their functions, with that tracing.
void run_pass(std::string_view name, const std::function<bool(Graph&)>& run, Model& model);
template <class Pass>
void run_pass(const Pass& pass, Model& model) {
  run_pass(
      Pass::name, [&](Graph& graph) { return pass.run(graph); }, model);
}

}  // namespace anyshape
