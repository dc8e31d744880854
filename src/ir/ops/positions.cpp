#include "ir/ops/positions.h"

#include <array>
#include <bit>

#include "base/memory.h"
#include "base/scalar.h"

namespace anyshape {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

/// An unsigned number that orders as `x` does.
template <class T>
uint64_t sort_key(T x) {
  if constexpr (kIsFloat<T>) {
    // Adding 0 turns -0 into 0.
    const double value = convert<double>(x) + 0.0;
    const auto bits = std::bit_cast<uint64_t>(value);
    return std::isnan(value) ? UINT64_MAX : (value < 0 ? ~bits : bits | kSignBit);
  } else {
    return convert<uint64_t>(x) ^ (std::is_signed_v<T> ? kSignBit : 0);
  }
}

using Entry = std::pair<uint64_t, int64_t>;  // A key and its position.
static_assert(sizeof(Entry) == Positions::kScratchBytes);

void sort_first(std::span<int64_t> result, Entry* entries, int64_t length) {
  const int64_t count = std::ssize(result);
  // Counting the elements before each has no branches to mispredict.
  constexpr int64_t kFew = 32;
  if (length <= kFew) {
    std::array<int64_t, kFew> order;
    std::array<uint8_t, kFew> taken{};
    for (int64_t i = 0; i < length; ++i) {
      int64_t rank = 0;
      for (int64_t j = 0; j < length; ++j) rank += entries[j].first < entries[i].first ? 1 : 0;
      // Equal keys take the next free places, in their order.
      order[rank + taken[rank]++] = entries[i].second;
    }
    std::copy_n(order.begin(), count, result.begin());
    return;
  }
  // A heap sees most elements only once while it is small.
  constexpr int64_t kHeapShare = 64;
  if (count * kHeapShare < length) {
    std::partial_sort(entries, entries + count, entries + length);
  } else {
    std::nth_element(entries, entries + count, entries + length);
    std::sort(entries, entries + count);
  }
  for (int64_t i = 0; i < count; ++i) result[i] = entries[i].second;
}

}  // namespace

std::vector<Type> Positions::infer(const Operands& operands) const {
  operands.expect_count(1);
  const Shape& shape = operands[0].shape;
  operands.expect(!shape.empty(), "takes rows");
  operands.expect(takes(operands[0].dtype), "takes other element types");
  return {{DType::i64, with_dim(shape, std::ssize(shape) - 1, count)}};
}

std::vector<Tensor> Positions::evaluate(const Call& call) const {
  const Tensor& x = call.inputs[0];
  Tensor result = call.allocate();
  const int64_t length = x.shape().back();
  const int64_t picked = result.shape().back();
  const auto scratch = allocate(length * kScratchBytes);
  for (int64_t row = 0; row * picked < result.element_count(); ++row) {
    find(x.dtype(), {result.data<int64_t>() + row * picked, static_cast<size_t>(picked)},
         x.data() + row * length * size_of(x.dtype()), length,
         static_cast<std::byte*>(scratch.get()));
  }
  return {result};
}

void ArgSort::find(DType dtype, std::span<int64_t> result, const std::byte* row, int64_t length,
                   std::byte* scratch) const {
  ANYSHAPE_ASSERT(std::ssize(result) <= length);
  const uint64_t flip = descending ? UINT64_MAX : 0;
  auto* entries = reinterpret_cast<Entry*>(scratch);
  visit_dtype(dtype, [&]<class T>(T) {
    const auto key = [&](int64_t i) { return sort_key(reinterpret_cast<const T*>(row)[i]) ^ flip; };
    if (result.size() > 1) {
      for (int64_t i = 0; i < length; ++i) entries[i] = {key(i), i};
      return sort_first(result, entries, length);
    }
    Entry best{key(0), 0};
    for (int64_t i = 1; i < length; ++i) {
      if (const uint64_t other = key(i); other < best.first) best = {other, i};
    }
    result[0] = best.second;
  });
}

void ArgNonzero::find(DType dtype, std::span<int64_t> result, const std::byte* row, int64_t length,
                      std::byte* /*scratch*/) const {
  size_t found = 0;
  visit_dtype(dtype, [&]<class T>(T) {
    // Writing every position, and keeping only some, leaves no branch to mispredict.
    for (int64_t i = 0; i < length && found < result.size(); ++i) {
      result[found] = i;
      found += unpack(reinterpret_cast<const T*>(row)[i]) != 0 ? 1 : 0;
    }
  });
  std::fill(result.begin() + found, result.end(), 0);
}

void VisibleRange::find(DType /*dtype*/, std::span<int64_t> result, const std::byte* row,
                        int64_t length, std::byte* /*scratch*/) const {
  const auto* x = reinterpret_cast<const float*>(row);
  float largest = -INFINITY;
  bool has_nan = false;
  for (int64_t i = 0; i < length; ++i) {
    // Masks hold long runs of one value, so this branch is predicted.
    if (x[i] <= largest) continue;
    has_nan |= std::isnan(x[i]);
    largest = x[i];
  }
  const double least = has_nan ? -HUGE_VAL : largest - gap;
  int64_t begin = 0;
  int64_t end = length;
  while (begin < end && x[begin] < least) ++begin;
  while (begin < end && x[end - 1] < least) --end;
  result[0] = begin;
  result[1] = end;
}

}  // namespace anyshape
