#include "runtime/compile.h"

#include "base/error.h"
#include "base/text.h"
#include "passes/pipeline.h"
#include "runtime/engine_file.h"

namespace anyshape {

onnx::Source open_model(const std::filesystem::path& path) {
  if (is_engine_file(path))
    fail("{} is a saved engine, which is compiled already. Load it instead.", quote(path.string()));
  return onnx::Source(path);
}

std::shared_ptr<const Executable> compile_source(onnx::Source& source,
                                                 const CompileOptions& options) {
  if (options.precision != "fp32")
    fail("The precision {} is not supported. This release has \"fp32\".", quote(options.precision));
  if (options.device != "cpu")
    fail("The device {} is not supported. This release has \"cpu\".", quote(options.device));
  Model model = source.import(options);
  optimize(model);
  return std::make_shared<Executable>(std::move(model), options.threads);
}

}  // namespace anyshape
