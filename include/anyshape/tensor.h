#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "anyshape/dtype.h"

namespace anyshape {

/// A dense row-major array. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;

  /// Allocates elements and leaves them uninitialized.
  Tensor(DType dtype, std::vector<int64_t> shape);

  /// Shares memory that `data` keeps alive.
  Tensor(DType dtype, std::vector<int64_t> shape, std::shared_ptr<void> data);

  /// Refers to the caller's memory, which must outlive the tensor. anyshape never writes to it.
  static Tensor borrow(DType dtype, std::vector<int64_t> shape, const void* data);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t element_count() const { return element_count_; }
  int64_t byte_count() const { return element_count_ * size_of(dtype_); }
  bool is_borrowed() const { return data_.use_count() == 0; }

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_.get());
  }

  /// A copy with its own elements.
  Tensor clone() const;

  /// The same elements under another shape of equal size.
  Tensor reshaped(std::vector<int64_t> shape) const;

 private:
  DType dtype_ = DType::f32;
  std::vector<int64_t> shape_;
  int64_t element_count_ = 0;
  std::shared_ptr<void> data_;
};

}  // namespace anyshape
