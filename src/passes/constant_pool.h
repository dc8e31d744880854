#pragma once

#include <functional>
#include <map>
#include <vector>

#include "anyshape/tensor.h"

namespace anyshape {

/// Lets the graphs of one model share the constants that passes make.
class ConstantPool {
 public:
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
  std::multimap<uint64_t, Tensor> by_hash_;
  std::map<std::pair<const std::byte*, std::vector<int64_t>>, Derived> derived_;
};

}  // namespace anyshape
