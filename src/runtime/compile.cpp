#include "runtime/compile.h"

#include <cmath>
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "frontend/onnx/import.h"
#include "frontend/torch/import.h"
#include "passes/pipeline.h"
#include "quantize/precision.h"
#include "runtime/choose_precision.h"
#include "runtime/engine_file.h"
#include "runtime/padding_mask.h"

namespace anyshape {

std::unique_ptr<ModelSource> open_model(const std::filesystem::path& path) {
  if (is_engine_file(path))
    fail("{} is a saved engine, which is compiled already. Load it instead.", quote(path.string()));
  if (map_file(path).bytes.starts_with("PK")) return std::make_unique<torch::Source>(path);
  return std::make_unique<onnx::Source>(path);
}

void check_options(const CompileOptions& options) {
  to_precision(options.precision);
  if (options.max_error && !(*options.max_error > 0))
    fail("max_error must be above 0, but is {}.", *options.max_error);
  if (options.max_error && options.calibration.empty())
    fail("max_error needs calibration feeds to measure the error on.");
  if (options.device != "cpu")
    fail("The device {} is not supported. This release has \"cpu\".", quote(options.device));
  const cpu::CpuBackend backend(options.threads);
}

std::shared_ptr<const Executable> compile_source(ModelSource& source,
                                                 const CompileOptions& options) {
  check_options(options);
  Model model = source.import(options);
  if (options.padding_mask) apply_padding_mask(model, *options.padding_mask);
  const cpu::CpuBackend backend(options.threads, options.use_openmp);
  ConstantPool pool([&](int64_t count, const std::function<void(int64_t)>& work) {
    backend.pool().run(count, HUGE_VAL, [&](int64_t task, int) { work(task); });
  });
  prepare(model, pool, options.padding_mask.has_value());
  apply_precision(model, options, pool);
  lower(model, pool);
  return std::make_shared<Executable>(std::move(model), options.threads, options.use_openmp);
}

}  // namespace anyshape
