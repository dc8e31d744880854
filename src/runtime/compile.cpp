#include "runtime/compile.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "frontend/onnx/import.h"
#include "frontend/torch/import.h"
#include "passes/pipeline.h"
#include "runtime/engine_file.h"

namespace anyshape {

std::unique_ptr<ModelSource> open_model(const std::filesystem::path& path) {
  if (is_engine_file(path))
    fail("{} is a saved engine, which is compiled already. Load it instead.", quote(path.string()));
  if (map_file(path).bytes.starts_with("PK")) return std::make_unique<torch::Source>(path);
  return std::make_unique<onnx::Source>(path);
}

void check_options(const CompileOptions& options) {
  if (options.precision != "fp32")
    fail("The precision {} is not supported. This release has \"fp32\".", quote(options.precision));
  if (options.device != "cpu")
    fail("The device {} is not supported. This release has \"cpu\".", quote(options.device));
  const cpu::CpuBackend backend(options.threads);
}

std::shared_ptr<const Executable> compile_source(ModelSource& source,
                                                 const CompileOptions& options) {
  check_options(options);
  Model model = source.import(options);
  optimize(model);
  return std::make_shared<Executable>(std::move(model), options.threads, options.use_openmp);
}

}  // namespace anyshape
