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

class Cache;
class Executable;
class Session;

/// One input or output of an engine.
struct TensorInfo {
  /// A fixed size, or a formula such as "(time + 3) // 4".
  using Dim = std::variant<int64_t, std::string>;

  std::string name;
  DType dtype;
  std::vector<Dim> shape;
  bool has_default = false;  ///< Whether a call may leave this input out.
};

/// A model compiled for every size. Copies of it are cheap, and any number of threads may call it
/// at once. If the model has state, such as buffers that it updates, calls take turns in one
/// Session.
class Engine {
 public:
  explicit Engine(std::shared_ptr<const Executable> executable);

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The position of an input in inputs(). Throws Error if there is none of that name.
  size_t input_index(std::string_view name) const;

  /// Returns new tensors in the order of outputs(). A bad call throws Error and changes nothing.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs) const;
  /// The same, with the inputs in the order of inputs().
  std::vector<Tensor> run_in_order(std::span<const std::optional<Tensor>> inputs) const;

  /// How Python maps a PyTorch program's arguments and results to these, as JSON. Else empty.
  const std::string& signature() const;

  /// What was assumed, checked and fused.
  std::string report() const;

  /// Replaces the file whole, or not at all.
  void save(const std::filesystem::path& path) const;

 private:
  friend class Session;
  struct DefaultSession;

  std::vector<std::optional<Tensor>> in_order(const std::map<std::string, Tensor>& inputs) const;

  std::shared_ptr<const Executable> executable_;
  std::shared_ptr<DefaultSession> session_;
};

/// A series of calls that carry a model's state, for one thread at a time. A copy goes on by
/// itself.
class Session {
 public:
  /// `carry` maps outputs to inputs. Each such output stays inside, and is that input in the next
  /// call, unless the call gives one. Until then the input has its default, or else is zeros: an
  /// axis that shares its name with no given input starts empty. An output that only appends to
  /// its input grows in place.
  explicit Session(const Engine& engine, const std::map<std::string, std::string>& carry = {});
  Session(const Session& other);
  Session(Session&& other) noexcept;
  Session& operator=(const Session& other);
  Session& operator=(Session&& other) noexcept;
  ~Session();

  const Engine& engine() const { return engine_; }
  /// Those of the engine that are not carried.
  const std::vector<TensorInfo>& outputs() const { return outputs_; }

  /// As Engine's. A call that fails leaves the state as it was.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs);
  std::vector<Tensor> run_in_order(std::span<const std::optional<Tensor>> inputs);

  /// Goes back to the state that the model was compiled with.
  void reset();

 private:
  Engine engine_;
  std::vector<Cache> carried_;
  std::vector<TensorInfo> outputs_;
};

/// What a session should carry, by the usual names of a key/value cache: "present.0.key" to
/// "past_key_values.0.key", or "present_0" to "past_0". Throws Error if there are none.
std::map<std::string, std::string> find_carry(const Engine& engine);

/// Compiles an .onnx or .pt2 file. Throws Error.
Engine compile(const std::filesystem::path& model, const CompileOptions& options = {});
/// Compiles a serialized ONNX ModelProto that holds all its weights.
Engine compile_onnx(std::string_view bytes, const CompileOptions& options = {});

/// Opens a saved engine. Its weights are mapped from the file, and not copied.
Engine load(const std::filesystem::path& path, std::optional<int> threads = {});

/// Such as "0.1.0".
std::string_view version();

}  // namespace anyshape
