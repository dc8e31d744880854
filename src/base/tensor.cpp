#include "anyshape/tensor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"

namespace anyshape {
namespace {

int64_t count_elements(DType dtype, const std::vector<int64_t>& shape) {
  // Zeros are skipped so that the strides of an empty tensor cannot overflow either.
  int64_t bytes = size_of(dtype);
  for (const int64_t dim : shape) {
    if (dim < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(dim, 1), &bytes)) {
      fail("No tensor can have the shape [{}].", fmt::join(shape, ", "));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes / size_of(dtype);
}

}  // namespace

Tensor::Tensor(DType dtype, std::vector<int64_t> shape) : Tensor(dtype, std::move(shape), nullptr) {
  data_ = allocate(byte_count());
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, std::shared_ptr<void> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      element_count_(count_elements(dtype, shape_)),
      data_(std::move(data)) {}

Tensor Tensor::borrow(DType dtype, std::vector<int64_t> shape, const void* data) {
  return {dtype, std::move(shape), {std::shared_ptr<void>(), const_cast<void*>(data)}};
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  std::copy_n(data(), byte_count(), copy.data());
  return copy;
}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  Tensor result(dtype_, std::move(shape), data_);
  if (result.element_count_ != element_count_) {
    fail("Cannot reshape [{}] to [{}].", fmt::join(shape_, ", "), fmt::join(result.shape_, ", "));
  }
  return result;
}

}  // namespace anyshape
