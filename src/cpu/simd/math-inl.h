// Vectors of floats: partial loads and stores, and the functions that need a polynomial.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_MATH_INL_H
#undef ANYSHAPE_CPU_SIMD_MATH_INL_H
#else
#define ANYSHAPE_CPU_SIMD_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "cpu/simd/tile_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kMaxLanes>;
using Vec = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr hn::RebindToSigned<Floats> kInts;
constexpr hn::RebindToUnsigned<Floats> kUnsigned;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

/// As many bytes as a vector of floats has.
template <class T>
using Whole = hn::CappedTag<T, kMaxLanes * sizeof(float) / sizeof(T)>;

HWY_INLINE Vec all(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vec x, float* to) { hn::StoreU(x, kFloats, to); }
HWY_INLINE float sum_of(Vec x) { return hn::GetLane(hn::SumOfLanes(kFloats, x)); }

/// Fewer elements than the vector has, and zeros in the other lanes.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<hn::TFromD<D>, hn::MaxLanes(D())> lanes{};
  std::copy_n(from, count, lanes.data());
  return hn::LoadU(d, lanes.data());
#else
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#endif
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> x, D d, hn::TFromD<D>* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<hn::TFromD<D>, hn::MaxLanes(D())> lanes{};
  hn::StoreU(x, d, lanes.data());
  std::copy_n(lanes.data(), count, to);
#else
  hn::BlendedStore(x, hn::FirstN(d, count), d, to);
#endif
}

/// Fewer than kLanes elements, and `rest` in the other lanes.
HWY_INLINE Vec load_first(const float* from, int64_t count, Vec rest = all(0)) {
  return hn::IfThenElse(hn::FirstN(kFloats, count), load_first(kFloats, from, count), rest);
}

HWY_INLINE void store_first(Vec x, float* to, int64_t count) { store_first(x, kFloats, to, count); }

/// Those of x86 give `b` unless `a` is strictly better, which passes on a NaN in `b`.
constexpr bool kHasX86Extremes = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

/// Unlike the CPU's own, these two pass a NaN on from either side.
HWY_INLINE Vec minimum(Vec a, Vec b) {
  return hn::IfThenElse(hn::IsNaN(a), a,
                        kHasX86Extremes ? hn::Min(a, b) : hn::IfThenElse(hn::Lt(a, b), a, b));
}
HWY_INLINE Vec maximum(Vec a, Vec b) {
  return hn::IfThenElse(hn::IsNaN(a), a,
                        kHasX86Extremes ? hn::Max(a, b) : hn::IfThenElse(hn::Gt(a, b), a, b));
}

/// The coefficients are in ascending order.
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, hn::TFromV<V> first, Rest... rest) {
  const V constant = hn::Set(hn::DFromV<V>(), first);
  if constexpr (sizeof...(rest) == 0) {
    return constant;
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, constant);
  }
}

/// Adding this rounds a float to an integer n, and leaves the exponent field of 2^n in the low
/// bits.
constexpr float kRounder = 0x1.8p23F + 127;

HWY_INLINE Vec power_of_two(Vec rounded) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, rounded)));
}

/// exp(x) / 2^n, where n is the integer nearest to x / ln 2.
HWY_INLINE Vec exp_fraction(Vec x, Vec n) {
  // ln 2 in two parts, the first so short that its product with n is exact.
  const Vec r = hn::MulAdd(n, all(2.12194440e-4F), hn::NegMulAdd(n, all(0.693359375F), x));
  return polynomial(r, 1.0F, 1.0F, 4.999999345e-1F, 1.666652064e-1F, 4.166838792e-2F,
                    8.368715610e-3F, 1.381460158e-3F);
}

/// For x <= 0 or NaN. Results too small to be normal floats, which are slow to multiply, are 0.
HWY_INLINE Vec exp_of_negative(Vec x) {
  const auto vanishes = hn::Lt(x, all(-80));
  x = hn::IfThenZeroElse(vanishes, x);
  const Vec rounded = hn::MulAdd(x, all(std::numbers::log2e_v<float>), all(kRounder));
  return hn::IfThenZeroElse(vanishes,
                            exp_fraction(x, rounded - all(kRounder)) * power_of_two(rounded));
}

HWY_INLINE Vec exp(Vec x) {
  // Past these limits the result is 0 or infinity. A NaN passes through.
  x = kHasX86Extremes ? hn::Min(all(110), hn::Max(all(-110), x))
                      : minimum(maximum(x, all(-110)), all(110));
  const Vec n = hn::MulAdd(x, all(std::numbers::log2e_v<float>), all(kRounder)) - all(kRounder);
#if HWY_TARGET == HWY_AVX3
  return {_mm512_scalef_ps(exp_fraction(x, n).raw, n.raw)};
#else
  // 2^n may be out of range where the result is not, so it is applied in two halves.
  const Vec half = hn::MulAdd(n, all(0.5F), all(kRounder));
  const Vec other_half = n - (half - all(kRounder)) + all(kRounder);
  return exp_fraction(x, n) * power_of_two(half) * power_of_two(other_half);
#endif
}

/// An odd function that is within rounding of 1 from `limit` on.
HWY_INLINE Vec saturated(Vec x, float limit, Vec value) {
  const auto is_one = hn::Or(hn::Ge(hn::Abs(x), all(limit)), hn::Gt(hn::Abs(value), all(1)));
  return hn::IfThenElse(is_one, hn::CopySign(all(1), x), value);
}

// The two rational functions are minimax fits with a relative error of 2e-8 before rounding.

HWY_INLINE Vec erf(Vec x) {
  const Vec square = x * x;
  const Vec p = polynomial(square, 1.128379146F, 1.904069421e-1F, 5.274879111e-2F, 3.765638708e-3F,
                           2.848834456e-4F, 2.050086648e-6F);
  const Vec q = polynomial(square, 1.0F, 5.020764997e-1F, 1.141093129e-1F, 1.496926000e-2F,
                           1.162541214e-3F, 3.809174615e-5F);
  return saturated(x, 3.92F, x * p / q);
}

HWY_INLINE Vec tanh(Vec x) {
  const Vec square = x * x;
  const Vec p = polynomial(square, 9.999999790e-1F, 1.337971967e-1F, 3.494036557e-3F,
                           2.058351203e-5F, 1.331911050e-8F);
  const Vec q =
      polynomial(square, 1.0F, 4.671303491e-1F, 2.587108093e-2F, 3.283096016e-4F, 7.762036093e-7F);
  return saturated(x, 9.02F, x * p / q);
}

HWY_INLINE Vec sigmoid(Vec x) { return all(1) / (all(1) + exp(hn::Neg(x))); }

HWY_INLINE Vec gelu(Vec x) {
  const Vec half = x * all(0.5F);
  return hn::MulAdd(half, erf(x * all(std::numbers::sqrt2_v<float> / 2)), half);
}

HWY_INLINE Vec gelu_tanh(Vec x) {
  constexpr float kScale = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const Vec half = x * all(0.5F);
  return hn::MulAdd(half, tanh(x * polynomial(x * x, kScale, kScale * 0.044715F)), half);
}

HWY_INLINE Vec plus(Vec a, Vec b) { return a + b; }
HWY_INLINE Vec minus(Vec a, Vec b) { return a - b; }
HWY_INLINE Vec times(Vec a, Vec b) { return a * b; }
HWY_INLINE Vec over(Vec a, Vec b) { return a / b; }
HWY_INLINE Vec negative(Vec x) { return hn::Neg(x); }
HWY_INLINE Vec absolute(Vec x) { return hn::Abs(x); }
HWY_INLINE Vec square_root(Vec x) { return hn::Sqrt(x); }
HWY_INLINE Vec round_down(Vec x) { return hn::Floor(x); }
HWY_INLINE Vec round_up(Vec x) { return hn::Ceil(x); }
HWY_INLINE Vec round_to_even(Vec x) {
  // From here on a float has no fraction.
  const Vec limit = all(0x1p23F);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), limit), hn::CopySign(hn::Abs(x) + limit - limit, x), x);
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
