// anyshape._native. The package wraps it with the public names, types and docstrings.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include <nanobind/stl/tuple.h>
#include "anyshape/anyshape.h"
#include "arrays.h"
#include "base/error.h"
#include "base/text.h"
#include "cpu/backend.h"
#include "dlpack.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/registry.h"
#include "frontend/torch/import.h"
#include "frontend/torch/registry.h"
#include "frontend/torch/survey.h"
#include "runtime/compile.h"
#include "weight_watch.h"

namespace anyshape::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

const Engine& engine_of(const Engine& engine) { return engine; }
const Engine& engine_of(const Session& session) { return session.engine(); }

template <class Runner>
std::vector<Tensor> call(Runner& runner, const nb::tuple& positional, const nb::dict& named) {
  const Engine& engine = engine_of(runner);
  const std::vector<TensorInfo>& infos = engine.inputs();
  if (positional.size() > infos.size())
    fail("The model has {} inputs, but got {}.", infos.size(), positional.size());
  std::vector<std::optional<Tensor>> inputs(infos.size());
  for (size_t i = 0; i < positional.size(); ++i) inputs[i] = to_tensor(positional[i], infos[i]);
  for (const auto [key, value] : named) {
    std::string_view name;
    if (!nb::try_cast(key, name))
      fail("Input names must be strings, but got {}.", nb::repr(key).c_str());
    const size_t index = engine.input_index(name);
    if (inputs[index]) fail("Input {} is given twice.", quote(name));
    inputs[index] = to_tensor(value, infos[index]);
  }
  const nb::gil_scoped_release unlocked;
  return runner.run_in_order(inputs);
}

template <class Runner>
nb::dict run_by_name(Runner& runner, const nb::dict& named, const nb::tuple& output_names) {
  nb::dict arrays;
  size_t next = 0;
  for (Tensor& output : call(runner, nb::tuple(), named))
    arrays[output_names[next++]] = to_array(std::move(output));
  return arrays;
}

/// The outputs are NumPy arrays, or objects of `output_type`.
template <class Runner>
nb::list run(Runner& runner, const nb::tuple& positional, const nb::dict& named,
             nb::handle output_type) {
  nb::list arrays;
  for (Tensor& output : call(runner, positional, named))
    arrays.append(output_type.is_none() ? to_array(std::move(output))
                                        : to_foreign(std::move(output), output_type));
  return arrays;
}

void add_calibration(CompileOptions& options, const nb::tuple& positional, const nb::dict& named) {
  // These are copies, because options may be destroyed without the GIL.
  const auto copy = [](nb::handle value, const std::string& name) {
    return to_tensor(value, {name, DType::f32, {}}).clone();
  };
  CalibrationFeed feed;
  for (const nb::handle value : positional)
    feed.positional.push_back(copy(value, fmt::format("number {}", feed.positional.size() + 1)));
  for (const auto [key, value] : named)
    feed.named[nb::cast<std::string>(key)] = copy(value, nb::cast<std::string>(key));
  options.calibration.push_back(std::move(feed));
}

Engine compile_program(std::string_view json, const nb::dict& tensors,
                       const CompileOptions& options) {
  // These keep Python's objects alive, and the engine gets copies.
  std::vector<Tensor> held;
  torch::Weights weights;
  for (const auto [key, value] : tensors) {
    const auto name = nb::cast<std::string>(key);
    const Tensor& tensor = held.emplace_back(to_tensor(value, {name, DType::f32, {}}));
    weights[name] = Tensor::borrow(tensor.dtype(), tensor.shape(), tensor.data());
  }
  const nb::gil_scoped_release unlocked;
  torch::Source source({torch::parse_program(json), std::move(weights)});
  return Engine(compile_source(source, options));
}

std::vector<std::tuple<size_t, bool, std::string>> survey(std::string_view json) {
  std::vector<std::tuple<size_t, bool, std::string>> objections;
  for (const torch::Objection& one : torch::survey(torch::parse_program(json)))
    objections.emplace_back(one.node, one.is_failure, one.message);
  return objections;
}

/// Messages hold paths and names, which need not be UTF-8.
void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nb::object message =
        nb::steal(PyUnicode_DecodeUTF8(error.what(), size, "backslashreplace"));
    PyErr_SetObject(nb::module_::import_("anyshape._errors").attr("Error").ptr(), message.ptr());
  }
}

void define(nb::module_& m) {
  import_numpy();
  // Engines often live in globals until the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);

  nb::class_<Bounds>(m, "Bounds")
      .def(nb::init<int64_t, std::optional<int64_t>, std::optional<int64_t>>(), nb::arg(),
           nb::arg().none(), nb::arg().none())
      .def_ro("min", &Bounds::min)
      .def_ro("opt", &Bounds::opt)
      .def_ro("max", &Bounds::max);
  nb::class_<CompileOptions>(m, "CompileOptions")
      .def(nb::init<>())
      .def_rw("dims", &CompileOptions::dims)
      .def_rw("inputs", &CompileOptions::inputs)
      .def_rw("precision", &CompileOptions::precision)
      .def_rw("padding_mask", &CompileOptions::padding_mask, nb::arg().none())
      .def_rw("max_error", &CompileOptions::max_error, nb::arg().none())
      .def("add_calibration", add_calibration)
      .def_rw("device", &CompileOptions::device)
      .def_rw("use_openmp", &CompileOptions::use_openmp)
      .def_rw("threads", &CompileOptions::threads, nb::arg().none());
  nb::class_<TensorInfo>(m, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_prop_ro("dtype", [](const TensorInfo& info) { return to_numpy_dtype(info.dtype); })
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("has_default", &TensorInfo::has_default);
  nb::class_<Engine>(m, "Engine")
      .def_prop_ro("inputs", &Engine::inputs)
      .def_prop_ro("outputs", &Engine::outputs)
      .def_prop_ro("signature", &Engine::signature)
      .def("run_by_name", run_by_name<const Engine>)
      .def("run", run<const Engine>, nb::arg(), nb::arg(), nb::arg().none())
      .def("report", &Engine::report)
      .def("save", &Engine::save, WithoutGil());

  nb::class_<Session>(m, "Session")
      .def(nb::init<const Engine&, const std::map<std::string, std::string>&>())
      .def_prop_ro("outputs", &Session::outputs)
      .def("copy", [](const Session& session) { return session; })
      .def("reset", &Session::reset)
      .def("run_by_name", run_by_name<Session>)
      .def("run", run<Session>, nb::arg(), nb::arg(), nb::arg().none());

  nb::class_<WeightWatch>(m, "WeightWatch")
      .def(nb::init<const nb::tuple&, bool>())
      .def("changed", &WeightWatch::changed);

  m.def("compile_program", compile_program);
  m.def("check_options", check_options);
  m.def("find_carry", find_carry);
  m.def("survey", survey);

  m.def("torch_operator_table", torch::operator_table);
  m.def("compile_file", compile, WithoutGil());
  m.def("compile_onnx", [](const nb::bytes& model, const CompileOptions& options) {
    const std::string_view bytes(model.c_str(), model.size());
    const nb::gil_scoped_release unlocked;
    return compile_onnx(bytes, options);
  });
  m.def("load", load, nb::arg(), nb::arg().none(), WithoutGil());
  m.def("version", version);
  m.def("onnx_operators", onnx::supported_operators);
  m.def("measure_peak_flops",
        [](int threads) { return cpu::CpuBackend(threads).measure_peak_flops(); });
}

}  // namespace
}  // namespace anyshape::python

NB_MODULE(_native, m) { anyshape::python::define(m); }
