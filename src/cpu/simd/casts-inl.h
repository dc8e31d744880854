// Conversions to and from float32.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_CASTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_CASTS_INL_H
#undef ANYSHAPE_CPU_SIMD_CASTS_INL_H
#else
#define ANYSHAPE_CPU_SIMD_CASTS_INL_H
#endif

#include <bit>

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
void cast_to_bytes(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const hn::Rebind<uint8_t, Floats> bytes;
  const int64_t step = operands[0].is_splat ? 0 : 1;
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = operands[0].row<float>(row);
    int64_t i = 0;
    // The plain loop takes over at anything that is no int32.
    for (; i + kLanes <= columns &&
           hn::AllTrue(kFloats, hn::Lt(hn::Abs(load(x + i * step)), all(0x1p31F)));
         i += kLanes) {
      const Words low = hn::ConvertTo(kInts, load(x + i * step)) & all_words(255);
      hn::StoreU(hn::DemoteTo(bytes, low), bytes, result.row<uint8_t>(row) + i);
    }
    for (; i < columns; ++i) result.row<T>(row)[i] = convert<T>(x[i * step]);
  }
}

inline TileKernels::Map find_cast(DType from, DType to) {
  if (from == DType::f32 && to == DType::u8) return cast_to_bytes<uint8_t>;
  if (from == DType::f32 && to == DType::i8) return cast_to_bytes<int8_t>;
  if (to != DType::f32) return nullptr;
  // clang-format off
  switch (from) {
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
