#include "runtime/cache.h"

#include "base/strided.h"

namespace anyshape {

Cache::Cache(const Cache& other) : Cache(other.output_, other.input_) {
  if (other.has_value_) set(other.dense());
}

Tensor Cache::value() const {
  if (!length_) return memory_;
  std::vector<int64_t> shape = memory_.shape();
  shape[axis_] = *length_;
  return Tensor::borrow(memory_.dtype(), std::move(shape), memory_.data());
}

Tensor Cache::dense() const {
  if (!length_) return memory_;
  Tensor result(memory_.dtype(), value().shape());
  copy_strided(memory_.data(), dense_strides(memory_.shape()), result);
  return result;
}

void Cache::set(Tensor dense) {
  has_value_ = true;
  memory_ = std::move(dense);
  length_.reset();
}

void Cache::grow(Tensor memory, int64_t axis, int64_t length) {
  if (!memory.is_borrowed()) set(std::move(memory));
  axis_ = axis;
  length_ = length;
}

}  // namespace anyshape
