#include "anyshape/engine.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "runtime/compile.h"
#include "runtime/engine_file.h"
#include "runtime/report.h"

namespace anyshape {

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

std::vector<Tensor> Engine::run(const std::map<std::string, Tensor>& inputs) const {
  std::vector<std::optional<Tensor>> ordered(this->inputs().size());
  for (const auto& [name, tensor] : inputs) ordered[input_index(name)] = tensor;
  return run_in_order(ordered);
}

std::vector<Tensor> Engine::run_in_order(std::span<const std::optional<Tensor>> inputs) const {
  return executable_->run(inputs);
}

std::string Engine::report() const { return make_report(*executable_); }

void Engine::save(const std::filesystem::path& path) const {
  write_engine_file(executable_->model(), path);
}

Engine compile(const std::filesystem::path& model, const CompileOptions& options) {
  onnx::Source source = open_model(model);
  return Engine(compile_source(source, options));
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
