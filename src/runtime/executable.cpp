#include "runtime/executable.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ir/ops/elementwise.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

TensorInfo describe(const std::string& name, const Type& type, bool has_default) {
  TensorInfo info{name, type.dtype, {}, has_default};
  for (const sym::Int& dim : type.shape) {
    if (const std::optional<int64_t> size = dim.constant()) {
      info.shape.emplace_back(*size);
    } else {
      info.shape.emplace_back(dim.kind() == sym::Kind::symbol ? dim->name : sym::to_string(dim));
    }
  }
  return info;
}

bool fits(const std::vector<int64_t>& dims, const Shape& shape) {
  return std::ranges::equal(dims, shape, [](int64_t dim, const sym::Int& label) {
    return !label.is_constant() || label.is(dim);
  });
}

}  // namespace

Executable::Executable(Model model, std::optional<int> threads, bool use_openmp)
    : model_(std::move(model)), backend_(threads, use_openmp), diagnosis_(model_) {
  for (const Graph& graph : model_.graphs) {
    Route& route = routes_.emplace_back(Route{std::make_unique<Plan>(graph, backend_), {}, {}});
    for (size_t i = 0; i < model_.inputs.size(); ++i) {
      const size_t next = route.sources.size();
      const bool is_read =
          next < graph.inputs().size() && graph.inputs()[next].name == model_.inputs[i].name;
      (is_read ? route.sources : route.omitted).push_back(i);
    }
    route.growths.resize(graph.outputs().size());
    const std::vector<Growth>& growths = route.plan->schedule().growths;
    for (size_t i = 0; i < growths.size(); ++i) route.growths[growths[i].output] = i;
  }
  for (const ModelInput& input : model_.inputs)
    inputs_.push_back(describe(input.name, input.type, input.default_value.has_value()));
  for (size_t i = 0; i < model_.output_names.size(); ++i) {
    outputs_.push_back(
        describe(model_.output_names[i], model_.graphs[0].outputs()[i]->type(), false));
  }
  inputs_.resize(inputs_.size() - model_.state_count());
  outputs_.resize(outputs_.size() - model_.state_count());
}

std::unique_ptr<Executable::Context, Executable::Release> Executable::acquire() const {
  std::unique_ptr<Context> context;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    context = std::move(idle_.back());
    idle_.pop_back();
  } else {
    context = std::make_unique<Context>();
    for (const Route& route : routes_) context->workspaces.push_back(route.plan->make_workspace());
    context->inputs.resize(model_.inputs.size());
    context->caches.resize(model_.inputs.size());
  }
  return {context.release(), {this}};
}

void Executable::Release::operator()(Context* context) const {
  context->converted.clear();
  const std::lock_guard lock(owner->mutex_);
  owner->idle_.emplace_back(context);
}

const Tensor& Executable::accept(size_t index, const Tensor* given, Context& context) const {
  const ModelInput& input = model_.inputs[index];
  if (given == nullptr) {
    if (input.default_value) return *input.default_value;
    fail("Input {} is missing. The model's inputs are {}.", quote(input.name),
         join(inputs_, [](const TensorInfo& other) { return quote(other.name); }));
  }
  if (!fits(given->shape(), input.type.shape)) throw Error(explain_shape(input, given->shape()));
  const DType dtype = given->dtype();
  if (dtype != input.type.dtype && !widens_to(dtype, input.type.dtype)) {
    fail(
        "Input {} has type {}, but must be {}.\n  Convert it first. Only conversions that keep "
        "every value, within integers or within floats, are automatic.",
        quote(input.name), name(dtype), name(input.type.dtype));
  }
  if (given->data() == nullptr && (given->element_count() > 0 || given->shape().empty()))
    fail("Input {} has no data.", quote(input.name));
  const bool is_aligned = reinterpret_cast<uintptr_t>(given->data()) % size_of(dtype) == 0;
  if (is_aligned && dtype == input.type.dtype) return *given;
  return context.converted.emplace_back(
      cast(is_aligned ? *given : given->clone(), input.type.dtype));
}

void Executable::check_count(size_t given) const {
  if (given > inputs_.size()) fail("The model has {} inputs, but got {}.", inputs_.size(), given);
}

void Executable::accept_all(std::span<const std::optional<Tensor>> given,
                            std::span<const Cache> caches, Context& context) const {
  std::ranges::fill(context.caches, nullptr);
  for (const Cache& cache : caches) {
    if (cache.has_value()) context.caches[cache.input()] = &cache;
  }
  for (size_t i = 0; i < model_.inputs.size(); ++i) {
    const Tensor* tensor = i < given.size() && given[i] ? &*given[i] : nullptr;
    if (tensor != nullptr) context.caches[i] = nullptr;
    if (context.caches[i] != nullptr)
      tensor = &context.converted.emplace_back(context.caches[i]->value());
    context.inputs[i] = &accept(i, tensor, context);
  }
}

std::optional<size_t> Executable::growth_of(const Route& route, const Cache& cache) {
  const std::optional<size_t> index = route.growths[cache.output()];
  return index && route.sources[route.plan->schedule().growths[*index].input] == cache.input()
             ? index
             : std::nullopt;
}

void Executable::bind(const Route& route, std::span<const Cache> caches, Context& context,
                      Plan::Workspace& workspace) {
  const Plan& plan = *route.plan;
  const std::vector<Growth>& growths = plan.schedule().growths;
  for (size_t i = 0; i < growths.size(); ++i) plan.bind_growth(i, 0, false, workspace);
  for (const Cache& cache : caches) {
    const std::optional<size_t> growth = growth_of(route, cache);
    const Cache*& read = context.caches[cache.input()];
    if (read != nullptr && cache.room() > 0 && (!growth || growths[*growth].axis != cache.axis())) {
      context.inputs[cache.input()] = &context.converted.emplace_back(cache.dense());
      read = nullptr;
    }
    if (growth) plan.bind_growth(*growth, read != nullptr ? cache.room() : 0, true, workspace);
  }
  for (size_t i = 0; i < route.sources.size(); ++i)
    plan.bind_input(i, *context.inputs[route.sources[i]], workspace);
}

void Executable::keep(const Route& route, std::span<Cache> caches, std::span<Tensor> outputs,
                      const Plan::Workspace& workspace) {
  for (Cache& cache : caches) {
    Tensor& output = outputs[cache.output()];
    if (const std::optional<size_t> growth = growth_of(route, cache)) {
      cache.grow(std::move(output), route.plan->schedule().growths[*growth].axis,
                 route.plan->grown_length(*growth, workspace));
    } else {
      cache.set(std::move(output));
    }
  }
}

std::vector<Tensor> Executable::run(std::span<const std::optional<Tensor>> given,
                                    std::span<Cache> caches, Profile* profile) const {
  const auto context = acquire();
  accept_all(given, caches, *context);
  const auto is_given = [&](size_t index) {
    return context->inputs[index] != &*model_.inputs[index].default_value;
  };

  // An assumption that fails says only that another graph is the one to ask.
  size_t refuser = 0;
  const Check* refusal = nullptr;
  for (size_t index = 0; index < routes_.size(); ++index) {
    const Route& route = routes_[index];
    if (std::ranges::any_of(route.omitted, is_given)) continue;
    const Plan& plan = *route.plan;
    Plan::Workspace& workspace = context->workspaces[index];
    workspace.profile = profile;
    bind(route, caches, *context, workspace);
    const Check* failed = plan.enter(workspace);
    if (failed != nullptr && (refusal == nullptr || failed->kind != Check::Kind::assume))
      std::tie(refuser, refusal) = std::pair(index, failed);
    if (failed != nullptr) continue;

    std::vector<Tensor> outputs(model_.output_names.size());
    const auto run_kernels = [&] { refusal = plan.run(workspace, outputs); };
    // Opening a parallel region for each of a few kernels costs less than one that none may need.
    constexpr size_t kManyKernels = 8;
    const bool is_long =
        plan.schedule().stages.size() + plan.schedule().stages[0].jobs.size() > kManyKernels;
    is_long ? backend_.pool().run_together(std::ref(run_kernels)) : run_kernels();
    if (refusal == nullptr) {
      keep(route, caches, outputs, workspace);
      return outputs;
    }
    refuser = index;
    break;
  }
  ANYSHAPE_ASSERT(refusal != nullptr);
  const Plan& plan = *routes_[refuser].plan;
  throw Error(diagnosis_.explain(plan.graph(), *refusal,
                                 plan.sizes().symbol_values(context->workspaces[refuser].sizes),
                                 context->inputs));
}

}  // namespace anyshape
