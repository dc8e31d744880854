// The multiply-adds that a micro-kernel can be made of. Each takes a word of 32 bits from the left
// side, and a vector of words from the right.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_DOTS_INL_H
#undef ANYSHAPE_CPU_SIMD_DOTS_INL_H
#else
#define ANYSHAPE_CPU_SIMD_DOTS_INL_H
#endif

#include <cstring>

#include "cpu/simd/math-inl.h"
#include "cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

using Words = hn::Vec<decltype(kInts)>;

HWY_INLINE Words all_words(int32_t value) { return hn::Set(kInts, value); }
HWY_INLINE Words as_words(Vec x) { return hn::BitCast(kInts, x); }
HWY_INLINE Vec as_floats(Words x) { return hn::BitCast(kFloats, x); }
HWY_INLINE Words load_words(const std::byte* from) {
  return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(from));
}
HWY_INLINE Words spread_word(const std::byte* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return all_words(word);
}

/// The signed field of each word that has `kBits` bits from `kFirst` on.
template <int kFirst, int kBits>
HWY_INLINE Words signed_field(Words x) {
  return hn::ShiftRight<32 - kBits>(hn::ShiftLeft<32 - kFirst - kBits>(x));
}

/// What they have in common.
struct Dot {
  static constexpr int kRows = Product::kRows;  // As many as leave no sum without a register.
  using Side = Words;
  using Sum = Words;
  static HWY_INLINE Words left(Words x) { return x; }
  static HWY_INLINE Words right(Words x) { return x; }
  /// What goes to memory, and how that is added to what is there.
  static HWY_INLINE Words finish(Words sum) { return sum; }
  static HWY_INLINE Words add(Words a, Words b) { return as_words(as_floats(a) + as_floats(b)); }
};

struct FloatDot : Dot {
  // GCC keeps sums in memory if they change their type in each step.
  using Sum = Vec;
  static HWY_INLINE Vec step(Words a, Words b, Vec sum) {
    return hn::MulAdd(as_floats(a), as_floats(b), sum);
  }
  static HWY_INLINE Words finish(Vec sum) { return as_words(sum); }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
// Highway lacks these. As intrinsics, they would need compiler targets of their own, and GCC 12
// would copy each sum to another register.
#if HWY_TARGET == HWY_AVX2
#define ANYSHAPE_DOT(name) \
  asm("%{vex%} " name " %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw))
#else
#define ANYSHAPE_DOT(name) asm(name " %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw))
#endif

template <bool kHasVnni>
struct Int16Dot : Dot {
  static HWY_INLINE Words step(Words a, Words b, Words sum) {
    if constexpr (kHasVnni) {
      ANYSHAPE_DOT("vpdpwssd");
      return sum;
    }
    Words products;
    asm("vpmaddwd %2, %1, %0" : "=v"(products.raw) : "v"(a.raw), "v"(b.raw));
    return sum + products;
  }
  static HWY_INLINE Words finish(Words sum) { return as_words(hn::ConvertTo(kFloats, sum)); }
};

/// vpmaddubsw would saturate, so without VNNI the even and the odd bytes are widened to 16 bits.
template <bool kHasVnni>
struct Int8Dot : Dot {
  static constexpr int kRows = 4;
  static constexpr hn::Repartition<int16_t, Floats> kHalves{};
  static constexpr hn::Repartition<uint16_t, Floats> kUnsignedHalves{};
  struct Side {
    Words even;
    Words odd;
  };
  static HWY_INLINE Side left(Words x) {
    return {x & all_words(0x00ff00ff),
            hn::BitCast(kInts, hn::ShiftRight<8>(hn::BitCast(kUnsignedHalves, x)))};
  }
  static HWY_INLINE Side right(Words x) {
    const auto halves = hn::BitCast(kHalves, x);
    return {hn::BitCast(kInts, hn::ShiftRight<8>(hn::ShiftLeft<8>(halves))),
            hn::BitCast(kInts, hn::ShiftRight<8>(halves))};
  }
  static HWY_INLINE Words step(const Side& a, const Side& b, Words sum) {
    return Int16Dot<false>::step(a.odd, b.odd, Int16Dot<false>::step(a.even, b.even, sum));
  }
  static HWY_INLINE Words add(Words a, Words b) { return a + b; }
};

template <>
struct Int8Dot<true> : Dot {
  static HWY_INLINE Words step(Words a, Words b, Words sum) {
    ANYSHAPE_DOT("vpdpbusd");
    return sum;
  }
  static HWY_INLINE Words add(Words a, Words b) { return a + b; }
};

#if HWY_TARGET == HWY_AVX3
struct Bf16Dot : Dot {
  static HWY_INLINE Words step(Words a, Words b, Words sum) {
    ANYSHAPE_DOT("vdpbf16ps");
    return sum;
  }
};

inline void round_to_bf16(std::byte* to, const float* from, int64_t count) {
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    const bool is_whole = i + 2 * kLanes <= count;
    const Vec low = is_whole ? load(from + i) : load_first(from + i, count - i);
    const Vec high = is_whole
                         ? load(from + i + kLanes)
                         : load_first(from + i + kLanes, std::max<int64_t>(count - i - kLanes, 0));
    Vec pairs;
    asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(pairs.raw) : "v"(high.raw), "v"(low.raw));
    store(pairs, reinterpret_cast<float*>(to + 2 * i));
  }
}
#endif

#undef ANYSHAPE_DOT
#else
template <bool kHasVnni>
struct Int16Dot : Dot {
  static HWY_INLINE Words step(Words a, Words b, Words sum) {
    return sum + signed_field<0, 16>(a) * signed_field<0, 16>(b) +
           hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
  }
  static HWY_INLINE Words finish(Words sum) { return as_words(hn::ConvertTo(kFloats, sum)); }
};

template <bool kHasVnni>
struct Int8Dot : Dot {
  template <int kFirst>
  static HWY_INLINE Words product(Words a, Words b) {
    return (hn::ShiftRight<kFirst>(a) & all_words(255)) * signed_field<kFirst, 8>(b);
  }
  static HWY_INLINE Words step(Words a, Words b, Words sum) {
    return sum + product<0>(a, b) + product<8>(a, b) + product<16>(a, b) + product<24>(a, b);
  }
  static HWY_INLINE Words add(Words a, Words b) { return a + b; }
};
#endif

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
