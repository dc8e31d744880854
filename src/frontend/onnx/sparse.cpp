#include "frontend/onnx/sparse.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/scalar.h"
#include "base/text.h"

namespace anyshape::onnx {

Tensor to_dense(const SparseTensorProto& sparse, TensorReader& reader) {
  const Tensor& values = reader.read(sparse.values);
  const int64_t count = values.element_count();
  Tensor dense(values.dtype(), sparse.dims);
  std::fill_n(dense.data(), dense.byte_count(), std::byte{0});
  if (count == 0) return dense;

  // A copy is aligned, which the bytes of a file need not be.
  const Tensor indices = reader.read(sparse.indices).clone();
  // Each value has either one flat index or one for each axis.
  const std::vector<int64_t> dims =
      indices.shape().size() == 1 ? std::vector{dense.element_count()} : sparse.dims;
  const std::string name = quote(sparse.values.name);
  if (!is_integer(indices.dtype()) || indices.element_count() != count * std::ssize(dims))
    fail("The indices of the sparse tensor {} do not match its values.", name);
  const int64_t size = size_of(values.dtype());
  for (int64_t i = 0, next = 0; i < count; ++i) {
    int64_t flat = 0;
    for (const int64_t dim : dims) {
      const auto index = read_element<int64_t>(indices, next++);
      if (index < 0 || index >= dim)
        fail("The sparse tensor {} has the index {} for a size of {}.", name, index, dim);
      flat = flat * dim + index;
    }
    std::copy_n(values.data() + i * size, size, dense.data() + flat * size);
  }
  return dense;
}

}  // namespace anyshape::onnx
