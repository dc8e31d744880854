#include "base/strided.h"

#include <cstring>

namespace anyshape {
namespace {

template <class T>
void copy_elements(std::byte* to, const std::byte* from, int64_t stride, int64_t count) {
  if (stride == 0 && count > 0) {
    T element;
    std::memcpy(&element, from, sizeof(T));
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * sizeof(T), &element, sizeof(T));
  } else {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * sizeof(T), from + i * stride, sizeof(T));
  }
}

}  // namespace

int64_t count_between(std::span<const int64_t> dims, int64_t begin, int64_t end) {
  int64_t count = 1;
  for (int64_t axis = begin; axis < end; ++axis) count *= dims[axis];
  return count;
}

std::vector<int64_t> dense_strides(std::span<const int64_t> dims) {
  std::vector<int64_t> strides(dims.size(), 1);
  for (int64_t axis = std::ssize(dims) - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * dims[axis];
  return strides;
}

int64_t strided_offset(std::span<const int64_t> dims, std::span<const int64_t> strides,
                       int64_t flat) {
  int64_t offset = 0;
  for (int64_t axis = std::ssize(dims) - 1; axis >= 0; --axis) {
    offset += flat % dims[axis] * strides[axis];
    flat /= dims[axis];
  }
  return offset;
}

std::pair<int64_t, int64_t> strided_extent(std::span<const int64_t> dims,
                                           std::span<const int64_t> strides) {
  std::pair<int64_t, int64_t> extent;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    (strides[axis] < 0 ? extent.first : extent.second) += (dims[axis] - 1) * strides[axis];
  }
  return extent;
}

void copy_row(std::byte* to, const std::byte* from, int64_t stride, int64_t count, int64_t size) {
  if (stride == size) {
    std::memcpy(to, from, count * size);
  } else if (size == 4) {
    copy_elements<uint32_t>(to, from, stride, count);
  } else if (size == 8) {
    copy_elements<uint64_t>(to, from, stride, count);
  } else if (size == 2) {
    copy_elements<uint16_t>(to, from, stride, count);
  } else {
    copy_elements<uint8_t>(to, from, stride, count);
  }
}

void copy_strided(const std::byte* from, std::span<const int64_t> strides, const Tensor& to) {
  const int64_t size = size_of(to.dtype());
  const int64_t columns = to.shape().empty() ? 1 : to.shape().back();
  const int64_t stride = strides.empty() ? 0 : strides.back() * size;
  for (int64_t flat = 0; flat < to.element_count(); flat += columns) {
    copy_row(to.data() + flat * size, from + strided_offset(to.shape(), strides, flat) * size,
             stride, columns, size);
  }
}

}  // namespace anyshape
