// Plain walks over tensors of known size, for work outside the kernels. Strides count elements.
#pragma once

#include <span>
#include <utility>

#include "anyshape/tensor.h"

namespace anyshape {

/// The product of dims [begin, end).
int64_t count_between(std::span<const int64_t> dims, int64_t begin, int64_t end);

std::vector<int64_t> dense_strides(std::span<const int64_t> dims);

/// The offset of the element at position `flat` in row-major order.
int64_t strided_offset(std::span<const int64_t> dims, std::span<const int64_t> strides,
                       int64_t flat);

/// The least and the greatest offset of any element.
std::pair<int64_t, int64_t> strided_extent(std::span<const int64_t> dims,
                                           std::span<const int64_t> strides);

/// Copies `count` elements of `size` bytes that lie `stride` bytes apart, at any alignment.
void copy_row(std::byte* to, const std::byte* from, int64_t stride, int64_t count, int64_t size);

/// Fills `to` from elements of the same shape and type.
void copy_strided(const std::byte* from, std::span<const int64_t> strides, const Tensor& to);

}  // namespace anyshape
