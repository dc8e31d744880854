#include "passes/constant_pool.h"

#include <algorithm>
#include "base/hash.h"
#include "base/memory.h"

namespace anyshape {

void ConstantPool::share(int64_t count, int64_t bytes,
                         const std::function<void(int64_t)>& work) const {
  constexpr int64_t kWorthSharing = 1 << 20;
  if (threads_ && bytes >= kWorthSharing) return threads_(count, work);
  for (int64_t part = 0; part < count; ++part) work(part);
}

int64_t ConstantPool::identify(const Tensor& tensor) {
  return reinterpret_cast<intptr_t>(identified_.emplace_back(tensor).data());
}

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
  return derive(tensor, recipe,
                [&] {
                  constexpr int64_t kPart = 2 << 20;
                  Tensor copy(tensor.dtype(), tensor.shape());
                  const int64_t bytes = copy.byte_count();
                  share(ceil_div(bytes, kPart), bytes, [&](int64_t part) {
                    std::copy_n(tensor.data() + part * kPart, std::min(kPart, bytes - part * kPart),
                                copy.data() + part * kPart);
                  });
                  return copy;
                })
      .reshaped(tensor.shape());
}

Tensor ConstantPool::derive(const Tensor& source, std::vector<int64_t> recipe,
                            const std::function<Tensor()>& make) {
  std::pair key(source.data<const std::byte>(), std::move(recipe));
  if (!derived_.contains(key)) derived_.emplace(key, Derived{source, make()});
  return derived_.at(key).result;
}

}  // namespace anyshape
