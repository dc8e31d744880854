// Copying elements from any strides into a tile.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_COPY_INL_H
#undef ANYSHAPE_CPU_SIMD_COPY_INL_H
#else
#define ANYSHAPE_CPU_SIMD_COPY_INL_H
#endif

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE void fill(T* to, T value, int64_t count) {
  const Whole<T> d;
  constexpr int64_t kWidth = hn::MaxLanes(Whole<T>());
  if (HWY_MEM_OPS_MIGHT_FAULT) return void(std::fill_n(to, count, value));
  for (; count >= kWidth; count -= kWidth, to += kWidth) hn::StoreU(hn::Set(d, value), d, to);
  if (count > 0) store_first(hn::Set(d, value), d, to, count);
}

/// For a short row, a call to memcpy costs more than the copy.
template <class T>
HWY_INLINE void copy_dense(T* to, const T* from, int64_t count) {
  const Whole<T> d;
  constexpr int64_t kWidth = hn::MaxLanes(Whole<T>());
  if (HWY_MEM_OPS_MIGHT_FAULT && (kWidth == 1 || count < kWidth))
    return void(std::copy_n(from, count, to));
  if (count < kWidth) return store_first(load_first(d, from, count), d, to, count);
  for (int64_t i = 0; i < count - kWidth; i += kWidth)
    hn::StoreU(hn::LoadU(d, from + i), d, to + i);
  hn::StoreU(hn::LoadU(d, from + count - kWidth), d, to + count - kWidth);
}

template <class T>
HWY_INLINE void copy_spaced(T* to, const T* from, int64_t stride, int64_t count) {
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(T) == sizeof(float)) {
    // The second load ends at the last element that is wanted, so that has an odd place in it.
    for (; stride == 2 && count >= kLanes && i < count; i += kLanes) {
      i = std::min(i, count - kLanes);
      const auto high = hn::Shuffle2301(hn::LoadU(kUnsigned, from + 2 * i + kLanes - 1));
      hn::StoreU(hn::ConcatEven(kUnsigned, high, hn::LoadU(kUnsigned, from + 2 * i)), kUnsigned,
                 to + i);
    }
  }
#endif
  for (; i < count; ++i) to[i] = from[i * stride];
}

template <class T>
void copy(const Tile& result, const Strided& source, int64_t rows, int64_t columns) {
  const Tile to = result;
  const auto* from = reinterpret_cast<const T*>(source.data);
  const int64_t down = source.row_stride;
  const int64_t across = source.column_stride;
  if (columns == 1) {
    for (int64_t row = 0; row < rows; ++row) *to.row<T>(row) = from[row * down];
  } else if (across == 1) {
    for (int64_t row = 0; row < rows; ++row) copy_dense(to.row<T>(row), from + row * down, columns);
  } else if (across == 0) {
    for (int64_t row = 0; row < rows && columns > 0; ++row)
      fill(to.row<T>(row), from[row * down], columns);
  } else if (down == 1) {
    transpose(to.row<T>(0), to.row_stride / int64_t{sizeof(T)}, from, across, rows, columns);
  } else {
    for (int64_t row = 0; row < rows; ++row)
      copy_spaced(to.row<T>(row), from + row * down, across, columns);
  }
}

inline TileKernels::Copy find_copy(int64_t size) {
  if (size == 4) return copy<uint32_t>;
  if (size == 8) return copy<uint64_t>;
  return size == 2 ? copy<uint16_t> : copy<uint8_t>;
}

/// Neighbours in a row of a gather, which one load and one shuffle give.
struct Neighbours {
  int64_t first;
  int32_t span;
  int32_t count;
  std::array<int32_t, kLanes> order;

  /// Returns false if they lie too far apart.
  HWY_INLINE bool find(const int64_t* offsets, int64_t wanted) {
    int64_t last = first = offsets[0];
    for (int64_t i = 0; i < wanted; ++i) {
      first = std::min(first, offsets[i]);
      last = std::max(last, offsets[i]);
    }
    if (last - first >= kLanes) return false;
    span = last - first + 1;
    count = wanted;
    order = {};
    for (int64_t i = 0; i < wanted; ++i) order[i] = offsets[i] - first;
    return true;
  }
};

inline int64_t pick_nearby(const Tile& result, const Strided& table, const int64_t* offsets,
                           int64_t rows, int64_t columns) {
  // Without masked loads this is slower than picking one element at a time.
  if (HWY_MEM_OPS_MIGHT_FAULT) return 0;
  constexpr int64_t kMostGroups = 128;
  std::array<Neighbours, kMostGroups> groups;
  int64_t count = 0;
  for (int64_t at = 0; at < columns && count < kMostGroups; at += kLanes, ++count) {
    if (!groups[count].find(offsets + at, std::min(kLanes, columns - at))) break;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const float* from = reinterpret_cast<const float*>(table.data) + row * table.row_stride;
    float* to = result.row<float>(row);
    for (const Neighbours& group : std::span(groups.data(), count)) {
      const Vec near = load_first(from + group.first, group.span);
      const Vec picked =
          hn::TableLookupLanes(near, hn::SetTableIndices(kFloats, group.order.data()));
      group.count == kLanes ? store(picked, to) : store_first(picked, to, group.count);
      to += kLanes;
    }
  }
  return std::min(count * kLanes, columns);
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
