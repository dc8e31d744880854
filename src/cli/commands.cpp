#include "cli/commands.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/npy.h"
#include "ir/text.h"
#include "runtime/compile.h"
#include "runtime/engine_file.h"

namespace anyshape::cli {

void protect(const std::filesystem::path& source, const std::filesystem::path& output) {
  std::error_code missing;
  if (std::filesystem::equivalent(source, output, missing)) {
    fail("Writing {} would replace a file that this command reads. Name another.",
         quote(output.string()));
  }
}

std::shared_ptr<const Executable> open_executable(const Arguments& arguments) {
  if (is_engine_file(arguments.model)) {
    const CompileOptions& options = arguments.options;
    if (options.precision != "fp32" || !options.calibration.empty() || options.max_error ||
        options.padding_mask) {
      fail(
          "{} is a saved engine, so its precision and padding mask are set. Choose them when "
          "compiling.",
          quote(arguments.model.string()));
    }
    return std::make_shared<Executable>(read_engine_file(arguments.model),
                                        arguments.options.threads);
  }
  return compile_source(*open_model(arguments.model), arguments.options);
}

Feed read_inputs(const Engine& engine, const Arguments& arguments) {
  Feed feed(engine.inputs().size());
  for (const std::string& text : arguments.inputs) {
    // Both a name and a path may hold "=".
    const auto named = std::ranges::find_if(engine.inputs(), [&](const TensorInfo& input) {
      return text.starts_with(input.name + "=");
    });
    const size_t split = named != engine.inputs().end() ? named->name.size() : text.find('=');
    if (split == std::string::npos) fail("--input needs NAME=FILE.npy, but got {}.", quote(text));
    std::optional<Tensor>& input = feed[engine.input_index(text.substr(0, split))];
    if (input) fail("Input {} is given twice.", quote(text.substr(0, split)));
    protect(text.substr(split + 1), arguments.output);
    input = read_npy(text.substr(split + 1));
  }
  return feed;
}

int compile_command(const Arguments& arguments) {
  const std::filesystem::path output = arguments.output.empty()
                                           ? arguments.model.filename().replace_extension(".engine")
                                           : arguments.output;
  protect(arguments.model, output);
  for (const std::filesystem::path& feed : arguments.calibration) protect(feed, output);
  compile(arguments.model, arguments.options).save(output);
  fmt::print("Wrote {}\n", output.string());
  return 0;
}

int run_command(const Arguments& arguments) {
  protect(arguments.model, arguments.output);
  const Engine engine(open_executable(arguments));
  const std::vector<Tensor> outputs = engine.run_in_order(read_inputs(engine, arguments));
  write_npz(arguments.output, engine.outputs(), outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    fmt::print("{}: {}[{}]\n", engine.outputs()[i].name, name(outputs[i].dtype()),
               fmt::join(outputs[i].shape(), ", "));
  }
  return 0;
}

int inspect_command(const Arguments& arguments) {
  if (is_engine_file(arguments.model) &&
      !(arguments.options.dims.empty() && arguments.options.inputs.empty())) {
    fail("{} is a saved engine, so its bounds are set. Give --dim and --shape when compiling.",
         quote(arguments.model.string()));
  }
  const auto executable = open_executable(arguments);
  if (!arguments.graph) {
    fmt::print("{}", Engine(executable).report());
    return 0;
  }
  size_t stored = 0;
  for (const Graph& graph : executable->model().graphs) {
    fmt::print("{}\n", to_string(graph, {.store_tensor = [&](const Tensor&) { return stored++; }}));
  }
  return 0;
}

}  // namespace anyshape::cli
