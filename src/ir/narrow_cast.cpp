#include "ir/narrow_cast.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/narrow.h"

namespace anyshape {
namespace {

constexpr int64_t kChunk = 256;

template <class Wide>
void encode_chunk(DType from, DType wide, DType to, std::byte* result, const std::byte* x,
                  int64_t count) {
  std::array<Wide, kChunk> values;
  cast_loop(from, wide)(reinterpret_cast<std::byte*>(values.data()), &x, count);
  for (int64_t i = 0; i < count; ++i) result[i] = encode_narrow(to, values[i]);
}

void cast_chunk(DType from, DType to, std::byte* result, const std::byte* x, int64_t count) {
  std::array<float, kChunk> decoded;
  if (is_narrow(from)) {
    const std::array<float, 256>& values = narrow_values(from);
    for (int64_t i = 0; i < count; ++i) decoded[i] = values[std::to_integer<size_t>(x[i])];
    from = DType::f32;
    x = reinterpret_cast<const std::byte*>(decoded.data());
  }
  if (!is_narrow(to)) {
    cast_loop(from, to)(result, &x, count);
  } else if (is_float(to)) {
    encode_chunk<double>(from, DType::f64, to, result, x, count);
  } else {
    encode_chunk<int8_t>(from, DType::i8, to, result, x, count);
  }
}

[[gnu::noinline]] void cast_pair(std::byte* result, const std::byte* const* operands, int64_t count,
                                 size_t pair) {
  const auto from = static_cast<DType>(pair / kDTypeCount);
  const auto to = static_cast<DType>(pair % kDTypeCount);
  for (int64_t at = 0; at < count; at += kChunk) {
    cast_chunk(from, to, result + at * size_of(to), operands[0] + at * size_of(from),
               std::min(kChunk, count - at));
  }
}

/// A loop has no state, so each pair of types needs an entry point, which is only a jump.
template <size_t kPair>
void enter(std::byte* result, const std::byte* const* operands, int64_t count) {
  cast_pair(result, operands, count, kPair);
}

template <size_t... kPairs>
constexpr std::array<ElementLoop, sizeof...(kPairs)> entries(std::index_sequence<kPairs...>) {
  return {enter<kPairs>...};
}

}  // namespace

ElementLoop narrow_cast_loop(DType from, DType to) {
  static constexpr auto kEntries = entries(std::make_index_sequence<kDTypeCount * kDTypeCount>());
  return kEntries[static_cast<size_t>(from) * kDTypeCount + static_cast<size_t>(to)];
}

}  // namespace anyshape
