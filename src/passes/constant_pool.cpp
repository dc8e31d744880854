#include "passes/constant_pool.h"

#include "base/hash.h"

namespace anyshape {

Tensor ConstantPool::intern(const Tensor& tensor) {
  const uint64_t hash = hash_bytes(bytes_of(tensor));
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    const Tensor& other = entry->second;
    if (other.dtype() == tensor.dtype() && bytes_of(other) == bytes_of(tensor))
      return other.reshaped(tensor.shape());
  }
  return by_hash_.emplace(hash, tensor)->second;
}

Tensor ConstantPool::own(const Tensor& tensor) {
  if (!tensor.is_borrowed()) return tensor;
  const std::vector<int64_t> recipe{static_cast<int64_t>(tensor.dtype()), tensor.element_count()};
  return derive(tensor, recipe, [&] { return tensor.clone(); }).reshaped(tensor.shape());
}

Tensor ConstantPool::derive(const Tensor& source, std::vector<int64_t> recipe,
                            const std::function<Tensor()>& make) {
  std::pair key(source.data<const std::byte>(), std::move(recipe));
  if (!derived_.contains(key)) derived_.emplace(key, Derived{source, make()});
  return derived_.at(key).result;
}

}  // namespace anyshape
