// The command line of `anyshape`.
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "anyshape/error.h"
#include "cli/bounds_text.h"
#include "cli/commands.h"
#include "cli/npy.h"

namespace anyshape::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", fmt::format("anyshape {}", version()));

    CLI::App* compile = add("compile", "Compile a model and save the engine", compile_command,
                            "An .onnx or .pt2 file");
    add_bounds(compile);
    compile
        ->add_option("-o,--output", arguments_.output,
                     "The engine to write (default: the model's name with .engine)")
        ->type_name("FILE");
    add_compile_options(compile);
    compile->add_option("--device", arguments_.options.device, "Where the engine runs")
        ->capture_default_str();

    CLI::App* run = add("run", "Run one call on .npy files", run_command);
    add_inputs(run);
    add_threads(run);
    run->add_option("-o,--output", arguments_.output, "The .npz file to write")
        ->type_name("FILE")
        ->required();

    CLI::App* inspect = add("inspect", "Show shapes, checks, kernels and memory", inspect_command);
    add_bounds(inspect);
    add_compile_options(inspect);
    inspect->add_flag("--graph", arguments_.graph, "Print the optimized graphs instead");

    CLI::App* verify =
        add("verify", "Compare with the reference evaluator over sampled shapes", verify_command);
    add_sampling(verify);
    add_compile_options(verify);
    verify->add_option("--samples", arguments_.samples, "How many calls to compare")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    verify->add_option("--tolerance", arguments_.tolerance, "The largest relative L2 error")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();

    CLI::App* bench =
        add("bench", "Time calls of sampled shapes, or of the given inputs", bench_command);
    add_sampling(bench);
    add_compile_options(bench);
    add_inputs(bench);
    bench->add_flag("--profile", arguments_.profile, "Also print the time and work of each kernel");
    bench->add_option("--trace", arguments_.trace, "Also write a trace that Perfetto opens")
        ->type_name("FILE.json");
    bench->add_option("--seconds", arguments_.seconds, "How long to run")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kUsageError;
    }
    for (const std::filesystem::path& feed : arguments_.calibration)
      arguments_.options.calibration.push_back({read_npz(feed)});
    return command_(arguments_);
  }

 private:
  using Command = int (*)(const Arguments&);

  CLI::App* add(const char* name, const char* summary, Command command,
                const char* model = "A saved engine, or an .onnx or .pt2 file") {
    CLI::App* app = app_.add_subcommand(name, summary);
    app->add_option("model", arguments_.model, model)->type_name("FILE")->required();
    app->callback([this, command] { command_ = command; });
    return app;
  }

  void add_repeated(CLI::App* app, const char* name, const char* form, const char* help,
                    void (*read)(std::string_view, CompileOptions&)) {
    const auto read_all = [this, name, read](const std::vector<std::string>& values) {
      try {
        for (const std::string& value : values) read(value, arguments_.options);
      } catch (const Error& error) {
        throw CLI::ValidationError(name, error.what());
      }
    };
    app->add_option_function<std::vector<std::string>>(name, read_all, help)
        ->type_name(form)
        ->allow_extra_args(false);
  }

  void add_bounds(CLI::App* app) {
    add_repeated(app, "--dim", "NAME=MIN:OPT:MAX", "Bounds for a dim. SIZE and MIN:MAX work too",
                 add_dim);
    add_repeated(app, "--shape", "INPUT=MIN:OPT:MAX",
                 "Bounds for an input, as in x=1x16:4x64:8x512", add_shape);
  }

  void add_compile_options(CLI::App* app) {
    app->add_option("--precision", arguments_.options.precision,
                    "fp32, fp16, bf16, int16, int8 or int4")
        ->capture_default_str();
    app->add_option("--calibration", arguments_.calibration,
                    "The inputs of one typical call. Give several")
        ->type_name("FILE.npz");
    app->add_option_function<double>(
        "--max-error", [this](double bound) { arguments_.options.max_error = bound; },
        "Keep precise the layers that this relative error on those calls needs");
    app->add_option_function<std::string>(
           "--padding-mask",
           [this](const std::string& name) { arguments_.options.padding_mask = name; },
           "Outputs where this input is 0 are not read, and come back as 0")
        ->type_name("INPUT");
  }

  void add_threads(CLI::App* app) {
    app->add_option_function<int>(
        "--threads", [this](int count) { arguments_.options.threads = count; },
        "Default: the cores available");
  }

  void add_inputs(CLI::App* app) {
    app->add_option("-i,--input", arguments_.inputs, "One input")
        ->type_name("NAME=FILE.npy")
        ->allow_extra_args(false);
  }

  void add_sampling(CLI::App* app) {
    add_repeated(app, "--dim", "NAME=MIN:MAX", "The sizes to draw for a dim (default: small ones)",
                 add_dim);
    add_threads(app);
    app->add_option("--seed", arguments_.seed, "For the sizes and values")->capture_default_str();
  }

  CLI::App app_{"Compile a model once, and run it at every shape.", "anyshape"};
  Arguments arguments_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace anyshape::cli

int main(int argc, char** argv) {
  try {
    return anyshape::cli::CommandLine().run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return anyshape::cli::kFailure;
  }
}
