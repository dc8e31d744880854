// What is done to a micro-kernel's sums while they are in the nearest cache.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_FINISH_INL_H
#undef ANYSHAPE_CPU_SIMD_FINISH_INL_H
#else
#define ANYSHAPE_CPU_SIMD_FINISH_INL_H
#endif

#include "cpu/simd/dots-inl.h"
#include "cpu/simd/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

HWY_INLINE void prepare_block(const Finish& f, int64_t first, int64_t rows, int64_t column,
                              int64_t columns) {
  for (const void* vector :
       std::initializer_list<const void*>{f.offsets, f.column_scales, f.bias}) {
    if (first == 0 && vector != nullptr)
      fetch_rows(static_cast<const float*>(vector) + column, 1, 0,
                 columns * int64_t{sizeof(float)});
  }
  for (int64_t row = first; row < first + rows; ++row) {
    for (int64_t at = column; at < column + columns; at += kMaxLanes) {
      if (f.written.data != nullptr) fetch_to_write(f.written.row(row) + at);
      if (f.read.data != nullptr) fetch_to_read(f.read.row(row) + at);
    }
  }
}

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

template <int kVectors>
void finish_block(const Product& p, int64_t first, int64_t rows, int64_t column) {
  const Finish f = p.finish;
  const float* sums = p.c + column;
  const int64_t stride = p.c_row_stride;
  for (int64_t row = first; row < first + rows; ++row) {
    Vec x[kVectors];
    const auto for_each = [&](auto step) HWY_ATTR {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) x[v] = step(x[v], column + v * kLanes);
    };
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) x[v] = load(sums + row * stride + v * kLanes);
    if (f.offsets != nullptr) {
      for_each([&](Vec y, int64_t at)
                   HWY_ATTR { return as_floats(as_words(y) + hn::LoadU(kInts, f.offsets + at)); });
    }
    if (f.converts)
      for_each([](Vec y, int64_t) HWY_ATTR { return hn::ConvertTo(kFloats, as_words(y)); });
    if (f.column_scales != nullptr)
      for_each([&](Vec y, int64_t at) HWY_ATTR { return y * load(f.column_scales + at); });
    if (f.row_scales.data != nullptr)
      for_each([&](Vec y, int64_t) HWY_ATTR { return y * all(*f.row_scales.row(row)); });
    if (f.bias != nullptr)
      for_each([&](Vec y, int64_t at) HWY_ATTR { return y + load(f.bias + at); });
    if (f.addend.data != nullptr)
      for_each([&](Vec y, int64_t at) HWY_ATTR { return y + load(f.addend.row(row) + at); });
    if (f.least != nullptr)
      for_each([&](Vec y, int64_t) HWY_ATTR { return maximum(y, all(*f.least)); });
    if (f.most != nullptr)
      for_each([&](Vec y, int64_t) HWY_ATTR { return minimum(y, all(*f.most)); });
    float* to = f.result.row(row) + column;
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) store(x[v], to + v * kLanes);
  }
}

// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
