#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "anyshape/options.h"
#include "anyshape/tensor.h"

namespace anyshape {

class Executable;

/// One input or output of an engine.
struct TensorInfo {
  /// A fixed size, or a formula such as "(time + 3) // 4".
  using Dim = std::variant<int64_t, std::string>;

  std::string name;
  DType dtype;
  std::vector<Dim> shape;
  bool has_default = false;  ///< Whether a call may leave this input out.
};

/// A model compiled for every size. It never changes, copies of it are cheap, and any number of
/// threads may call it at once.
class Engine {
 public:
  explicit Engine(std::shared_ptr<const Executable> executable)
      : executable_(std::move(executable)) {}

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The position of an input in inputs(). Throws Error if there is none of that name.
  size_t input_index(std::string_view name) const;

  /// Returns new tensors in the order of outputs(). A bad call throws Error and changes nothing.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs) const;
  /// The same, with the inputs in the order of inputs().
  std::vector<Tensor> run_in_order(std::span<const std::optional<Tensor>> inputs) const;

  /// What was assumed, checked and fused.
  std::string report() const;

  /// Replaces the file whole, or not at all.
  void save(const std::filesystem::path& path) const;

 private:
  std::shared_ptr<const Executable> executable_;
};

/// Compiles an ONNX file. Throws Error.
Engine compile(const std::filesystem::path& model, const CompileOptions& options = {});
/// Compiles a serialized ONNX ModelProto that holds all its weights.
Engine compile_onnx(std::string_view bytes, const CompileOptions& options = {});

/// Opens a saved engine. Its weights are mapped from the file, and not copied.
Engine load(const std::filesystem::path& path, std::optional<int> threads = {});

/// Such as "0.1.0".
std::string_view version();

}  // namespace anyshape
