#include "base/hash.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

/// Bytes that are equal exactly when two nodes compute the same thing.
class Key {
 public:
  explicit Key(const Node& node) : bytes_(node.op().name()) {
    add(node.inputs());
    for (const Attribute& attribute : node.op().attributes()) {
      std::visit([&](const auto* field) { this->add(*field); }, attribute.field);
    }
  }
  const std::string& bytes() const { return bytes_; }

 private:
  template <class T>
  void add(const T& value) {
    if constexpr (std::is_base_of_v<sym::Expr, T>) {
      add(static_cast<const void*>(value.operator->()));  // Expressions are interned.
    } else if constexpr (std::is_scalar_v<T>) {
      // NOLINTNEXTLINE(bugprone-sizeof-expression)
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else {
      add(value.size());
      for (const auto& item : value) add(item);
    }
  }
  void add(const std::shared_ptr<Graph>& body) { add(body.get()); }
  void add(const Function& function) { add(function.graph); }
  void add(const Tensor& tensor) {
    constexpr int64_t kLargestCompared = 256;
    add(tensor.dtype());
    add(tensor.shape());
    tensor.byte_count() <= kLargestCompared ? add(bytes_of(tensor)) : add(tensor.data());
  }

  std::string bytes_;
};

}  // namespace

bool MergeDuplicates::run(Graph& graph) const {
  std::unordered_map<std::string, Value*> first;
  return rewrite(graph, [&](Builder&, const Node& node) {
    return first.try_emplace(Key(node).bytes(), node.output()).first->second;
  });
}

}  // namespace anyshape
