#pragma once

#include <mutex>

#include <deque>
#include "anyshape/engine.h"
#include "cpu/backend.h"
#include "ir/model.h"
#include "plan/plan.h"
#include "runtime/cache.h"
#include "runtime/diagnosis.h"

namespace anyshape {

/// What an Engine refers to: an optimized model, and a plan for each of its graphs.
class Executable {
 public:
  Executable(Model model, std::optional<int> threads, bool use_openmp = false);

  const Model& model() const { return model_; }
  const cpu::CpuBackend& backend() const { return backend_; }
  /// These two leave out the state.
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  /// The plan of model().graphs[index].
  const Plan& plan(size_t index) const { return *routes_[index].plan; }

  /// Throws Error if that is more than inputs() has.
  void check_count(size_t given) const;
  /// Takes and gives tensors in the model's order, the state included. Inputs at the end may be
  /// missing. A cache stands for an input that is not given, and takes its output if all goes well.
  std::vector<Tensor> run(std::span<const std::optional<Tensor>> given,
                          std::span<Cache> caches = {}, Profile* profile = nullptr) const;

 private:
  struct Route {
    std::unique_ptr<Plan> plan;
    std::vector<size_t> sources;  // The model's input behind each of the graph's.
    std::vector<size_t> omitted;  // Those whose defaults are built in.
    std::vector<std::optional<size_t>> growths = {};  // For each output, the one that makes it.
  };
  /// The memory of one call, which the next one reuses.
  struct Context {
    std::vector<Plan::Workspace> workspaces;
    std::vector<const Tensor*> inputs;
    std::deque<Tensor> converted;
    std::vector<const Cache*> caches;  // For each input, the one that it is read from.
  };
  struct Release {
    const Executable* owner;
    void operator()(Context* context) const;
  };

  std::unique_ptr<Context, Release> acquire() const;
  const Tensor& accept(size_t index, const Tensor* given, Context& context) const;

  void accept_all(std::span<const std::optional<Tensor>> given, std::span<const Cache> caches,
                  Context& context) const;
  /// The growth by which the route makes a cache's output from that same cache's input.
  static std::optional<size_t> growth_of(const Route& route, const Cache& cache);
  static void bind(const Route& route, std::span<const Cache> caches, Context& context,
                   Plan::Workspace& workspace);
  static void keep(const Route& route, std::span<Cache> caches, std::span<Tensor> outputs,
                   const Plan::Workspace& workspace);

  Model model_;
  cpu::CpuBackend backend_;
  Diagnosis diagnosis_;
  std::vector<Route> routes_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Context>> idle_;
};

}  // namespace anyshape
