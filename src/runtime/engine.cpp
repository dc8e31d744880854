#include "anyshape/engine.h"

#include <algorithm>

#include <mutex>
#include "base/error.h"
#include "base/text.h"
#include "frontend/onnx/import.h"
#include "runtime/compile.h"
#include "runtime/engine_file.h"
#include "runtime/report.h"

namespace anyshape {

struct Engine::DefaultSession {
  explicit DefaultSession(const Engine& engine) : session(engine) {}
  std::mutex mutex;
  Session session;
};

Engine::Engine(std::shared_ptr<const Executable> executable) : executable_(std::move(executable)) {
  if (executable_->model().state_count() > 0) session_ = std::make_shared<DefaultSession>(*this);
}

const std::string& Engine::signature() const { return executable_->model().signature; }
const std::vector<TensorInfo>& Engine::inputs() const { return executable_->inputs(); }
const std::vector<TensorInfo>& Engine::outputs() const { return executable_->outputs(); }

size_t Engine::input_index(std::string_view name) const {
  const auto found = std::ranges::find(inputs(), name, &TensorInfo::name);
  if (found == inputs().end()) {
    fail("The model has no input named {}. Its inputs are {}.", quote(name),
         join(inputs(), [](const TensorInfo& input) { return quote(input.name); }));
  }
  return found - inputs().begin();
}

std::vector<std::optional<Tensor>> Engine::in_order(
    const std::map<std::string, Tensor>& inputs) const {
  std::vector<std::optional<Tensor>> ordered(this->inputs().size());
  for (const auto& [name, tensor] : inputs) ordered[input_index(name)] = tensor;
  return ordered;
}

std::vector<Tensor> Engine::run(const std::map<std::string, Tensor>& inputs) const {
  return run_in_order(in_order(inputs));
}

std::vector<Tensor> Engine::run_in_order(std::span<const std::optional<Tensor>> inputs) const {
  executable_->check_count(inputs.size());
  if (session_ == nullptr) return executable_->run(inputs);
  const std::lock_guard lock(session_->mutex);
  return session_->session.run_in_order(inputs);
}

std::string Engine::report() const { return make_report(*executable_); }

void Engine::save(const std::filesystem::path& path) const {
  write_engine_file(executable_->model(), path);
}

Engine compile(const std::filesystem::path& model, const CompileOptions& options) {
  return Engine(compile_source(*open_model(model), options));
}

Engine compile_onnx(std::string_view bytes, const CompileOptions& options) {
  onnx::Source source(bytes);
  return Engine(compile_source(source, options));
}

Engine load(const std::filesystem::path& path, std::optional<int> threads) {
  return Engine(std::make_shared<Executable>(read_engine_file(path), threads));
}

std::string_view version() { return ANYSHAPE_VERSION; }

}  // namespace anyshape
