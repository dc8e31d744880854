// Conversions to and from float32.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_CASTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_CASTS_INL_H
#undef ANYSHAPE_CPU_SIMD_CASTS_INL_H
#else
#define ANYSHAPE_CPU_SIMD_CASTS_INL_H
#endif

#include <concepts>

#include "base/scalar.h"
#include "cpu/simd/dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE Vec load_as_floats(const T* from) {
  if constexpr (std::is_same_v<T, int32_t>) {
    return hn::ConvertTo(kFloats, hn::LoadU(kInts, from));
  } else {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<T, Floats>(), from)));
  }
}

HWY_INLINE Words load_halves(const uint16_t* from) {
  return hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<uint16_t, Floats>(), from));
}
HWY_INLINE Vec load_bf16(const uint16_t* from) {
  return as_floats(hn::ShiftLeft<16>(load_halves(from)));
}
HWY_INLINE Vec load_flags(const uint8_t* from) { return hn::Min(load_as_floats(from), all(1)); }

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
constexpr hn::Rebind<hwy::float16_t, Floats> kF16;

HWY_INLINE Vec load_f16(const uint16_t* from) {
  return hn::PromoteTo(kFloats, hn::LoadU(kF16, reinterpret_cast<const hwy::float16_t*>(from)));
}
HWY_INLINE void store_as(Vec x, Half* to) {
  hn::StoreU(hn::DemoteTo(kF16, x), kF16, reinterpret_cast<hwy::float16_t*>(to));
}
#else
HWY_INLINE Vec load_f16(const uint16_t* from) {
  const Words bits = load_halves(from);
  const Words magnitude = bits & all_words(0x7fff);
  const Words moved = hn::ShiftLeft<13>(magnitude);
  const Words normal = moved + hn::IfThenElse(hn::Gt(magnitude, all_words(0x7bff)),
                                              all_words(224 << 23), all_words(112 << 23));
  const Words tiny = as_words(hn::ConvertTo(kFloats, magnitude) * all(0x1p-24F));
  return as_floats(hn::IfThenElse(hn::Lt(magnitude, all_words(0x400)), tiny, normal) |
                   hn::ShiftLeft<16>(hn::Xor(bits, magnitude)));
}
HWY_INLINE void store_as(Vec x, Half* to) {
  std::array<float, kLanes> lanes;
  store(x, lanes.data());
  std::transform(lanes.begin(), lanes.end(), to, convert<Half, float>);
}
#endif

HWY_INLINE void store_as(Vec x, BFloat16* to) {
  const hn::Rebind<uint16_t, Floats> halves;
  const auto bits = hn::BitCast(kUnsigned, x);
  const auto is_odd = hn::ShiftRight<16>(bits) & hn::Set(kUnsigned, 1);
  const auto rounded = hn::ShiftRight<16>(bits + is_odd + hn::Set(kUnsigned, 0x7fff));
  hn::StoreU(hn::DemoteTo(halves, hn::BitCast(kInts, rounded)), halves, &to->bits);
}

template <std::integral T>
HWY_INLINE void store_as(Vec x, T* to) {
  const Words words = hn::ConvertTo(kInts, x);
  if constexpr (sizeof(T) == 1) {
    const hn::Rebind<uint8_t, Floats> bytes;
    hn::StoreU(hn::DemoteTo(bytes, words & all_words(255)), bytes, reinterpret_cast<uint8_t*>(to));
  } else {
    std::array<int32_t, kLanes> lanes;
    hn::StoreU(words, kInts, lanes.data());
    std::copy(lanes.begin(), lanes.end(), to);
  }
}

template <class T, Vec (*kLoad)(const T*)>
void cast_to_floats(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const int64_t step = operands[0].is_splat ? 0 : kLanes;
  for (int64_t row = 0; row < rows; ++row) {
    const T* x = operands[0].row<T>(row);
    float* y = result.row<float>(row);
    int64_t left = columns;
    for (; left >= kLanes; left -= kLanes, x += step, y += kLanes) store(kLoad(x), y);
    if (left == 0) continue;
    std::array<T, kLanes> last{};
    std::copy_n(x, left, last.data());
    store_first(kLoad(last.data()), y, left);
  }
}

template <class T>
void cast_from_floats(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const int64_t step = operands[0].is_splat ? 0 : 1;
  // The plain conversion takes NaN, and for an integer anything that is no int32.
  const Vec limit = all(kIsFloat<T> ? INFINITY : 0x1.fffffep30F);
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = operands[0].row<float>(row);
    T* y = result.row<T>(row);
    for (int64_t i = 0; i < columns;) {
      for (; i + kLanes <= columns &&
             hn::AllTrue(kFloats, hn::Le(hn::Abs(load(x + i * step)), limit));
           i += kLanes)
        store_as(load(x + i * step), y + i);
      for (const int64_t end = std::min(columns, i + kLanes); i < end; ++i)
        y[i] = convert<T>(x[i * step]);
    }
  }
}

inline TileKernels::Map find_cast_from_floats(DType to) {
  // clang-format off
  switch (to) {
    case DType::u8: return cast_from_floats<uint8_t>;
    case DType::i8: return cast_from_floats<int8_t>;
    case DType::i32: return cast_from_floats<int32_t>;
    case DType::i64: return cast_from_floats<int64_t>;
    case DType::f16: return cast_from_floats<Half>;
    case DType::bf16: return cast_from_floats<BFloat16>;
    default: return nullptr;
  }
  // clang-format on
}

inline TileKernels::Map find_cast(DType from, DType to) {
  if (from == DType::f32) return find_cast_from_floats(to);
  if (to != DType::f32) return nullptr;
  // clang-format off
  switch (from) {
    case DType::boolean: return cast_to_floats<uint8_t, load_flags>;
    case DType::u8: return cast_to_floats<uint8_t, load_as_floats>;
    case DType::i8: return cast_to_floats<int8_t, load_as_floats>;
    case DType::i16: return cast_to_floats<int16_t, load_as_floats>;
    case DType::i32: return cast_to_floats<int32_t, load_as_floats>;
    case DType::f16: return cast_to_floats<uint16_t, load_f16>;
    case DType::bf16: return cast_to_floats<uint16_t, load_bf16>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
