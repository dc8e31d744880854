#pragma once

#include <functional>
#include <map>
#include <vector>

#include "anyshape/tensor.h"

namespace anyshape {

/// Lets the graphs of one model share the constants that passes make.
class ConstantPool {
 public:
  /// Calls `work` for each number below `count`, perhaps on several threads.
  using Threads = std::function<void(int64_t count, const std::function<void(int64_t)>& work)>;
  explicit ConstantPool(Threads threads = {}) : threads_(std::move(threads)) {}

  /// Runs the parts of making a tensor of this many bytes.
  void share(int64_t count, int64_t bytes, const std::function<void(int64_t)>& work) const;
  /// A number for a recipe that stands for the tensor's memory, which is then kept.
  int64_t identify(const Tensor& tensor);

  /// An earlier tensor with the same contents, or else this one.
  Tensor intern(const Tensor& tensor);

  /// The tensor with memory of its own.
  Tensor own(const Tensor& tensor);

  /// What `make` returned the first time that it was asked for with this source and recipe.
  Tensor derive(const Tensor& source, std::vector<int64_t> recipe,
                const std::function<Tensor()>& make);

 private:
  struct Derived {
    Tensor source;  // Held so that its address is not reused.
    Tensor result;
  };
  Threads threads_;
  std::vector<Tensor> identified_;
  std::multimap<uint64_t, Tensor> by_hash_;
  std::map<std::pair<const std::byte*, std::vector<int64_t>>, Derived> derived_;
};

}  // namespace anyshape
