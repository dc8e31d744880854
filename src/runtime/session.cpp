#include <algorithm>

#include "anyshape/engine.h"
#include "runtime/executable.h"

namespace anyshape {

Session::Session(const Engine& engine) : engine_(engine) { reset(); }

// An input that is left out takes its default, which is the first state.
void Session::reset() { state_.assign(engine_.executable_->model().state_count(), std::nullopt); }

std::vector<Tensor> Session::run(const std::map<std::string, Tensor>& inputs) {
  return run_in_order(engine_.in_order(inputs));
}

std::vector<Tensor> Session::run_in_order(std::span<const std::optional<Tensor>> inputs) {
  const Executable& executable = *engine_.executable_;
  executable.check_count(inputs.size());
  std::vector<std::optional<Tensor>> all(inputs.begin(), inputs.end());
  all.resize(executable.inputs().size());
  all.insert(all.end(), state_.begin(), state_.end());
  std::vector<Tensor> outputs = executable.run(all);
  std::move(outputs.end() - std::ssize(state_), outputs.end(), state_.begin());
  outputs.resize(executable.outputs().size());
  return outputs;
}

}  // namespace anyshape
