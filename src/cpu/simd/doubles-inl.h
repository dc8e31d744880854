// Functions of floats that are worked out in doubles. So they nearly always round correctly, which
// models rely on when they truncate a power or a ratio of logarithms.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_DOUBLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_DOUBLES_INL_H
#undef ANYSHAPE_CPU_SIMD_DOUBLES_INL_H
#else
#define ANYSHAPE_CPU_SIMD_DOUBLES_INL_H
#endif

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

#if HWY_NATIVE_FMA && HWY_HAVE_FLOAT64
constexpr hn::Half<Floats> kHalf;
constexpr hn::Repartition<double, Floats> kDoubles;
constexpr hn::Repartition<uint64_t, Floats> kLongs;
using Wide = hn::Vec<decltype(kDoubles)>;

HWY_INLINE Wide wide(double value) { return hn::Set(kDoubles, value); }
HWY_INLINE Wide lower(Vec x) { return hn::PromoteTo(kDoubles, hn::LowerHalf(kHalf, x)); }
HWY_INLINE Wide upper(Vec x) { return hn::PromoteTo(kDoubles, hn::UpperHalf(kHalf, x)); }
HWY_INLINE Vec narrowed(Wide low, Wide high) {
  return hn::Combine(kFloats, hn::DemoteTo(kHalf, high), hn::DemoteTo(kHalf, low));
}

/// Adding this rounds a double to an integer, and leaves that in the low bits.
constexpr double kWideRounder = 0x1.8p52;

/// The low bits of a rounded double, moved up to where an exponent or a sign lies.
template <int kShift>
HWY_INLINE auto low_bits_at(Wide rounded) {
  return hn::ShiftLeft<kShift>(hn::BitCast(kLongs, rounded));
}

// The polynomials are Taylor series.

/// For a positive finite x.
HWY_INLINE Wide wide_log(Wide x) {
  // x is 2^n * m, with m between sqrt(1/2) and sqrt(2), and log(m) is 2 atanh(s).
  const auto field = hn::ShiftRight<52>(hn::BitCast(kLongs, x * wide(std::numbers::sqrt2)));
  const Wide n =
      hn::Or(hn::BitCast(kDoubles, field), wide(kWideRounder)) - wide(kWideRounder + 1023);
  const Wide m = hn::BitCast(
      kDoubles, hn::BitCast(kLongs, x) - hn::ShiftLeft<52>(field - hn::Set(kLongs, 1023)));
  const Wide s = (m - wide(1)) / (m + wide(1));
  const Wide series =
      polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13);
  return hn::MulAdd(n, wide(std::numbers::ln2), s * series);
}

/// For a finite x. It is only right where the result is within the range of floats.
HWY_INLINE Wide wide_exp(Wide x) {
  x = hn::Min(hn::Max(x, wide(-200)), wide(200));
  const Wide rounded = hn::MulAdd(x, wide(std::numbers::log2e), wide(kWideRounder));
  const Wide r = hn::NegMulAdd(rounded - wide(kWideRounder), wide(std::numbers::ln2), x);
  const Wide series = polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720,
                                 1.0 / 5040, 1.0 / 40320, 1.0 / 362880);
  return hn::BitCast(kDoubles, hn::BitCast(kLongs, series) + low_bits_at<52>(rounded));
}

/// The cosine is the sine a quarter turn later.
template <bool kIsCosine>
HWY_INLINE Wide wide_sine(Wide x) {
  const Wide lead = wide(kIsCosine ? 0.5 : 0);
  const Wide rounded = hn::MulAdd(x, wide(std::numbers::inv_pi), lead) + wide(kWideRounder);
  const Wide n = rounded - wide(kWideRounder) - lead;
  constexpr double kRestOfPi = 1.2246467991473532e-16;
  const Wide r = hn::NegMulAdd(n, wide(kRestOfPi), hn::NegMulAdd(n, wide(std::numbers::pi), x));
  const Wide series = polynomial(r * r, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880,
                                 -1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000);
  return hn::Xor(r * series, hn::BitCast(kDoubles, low_bits_at<63>(rounded)));
}

/// `result` in the usual lanes, and what the plain loop gives in the others.
HWY_INLINE Vec or_plain(Vec result, hn::Mask<Floats> is_usual, Fn fn, Vec a, Vec b) {
  if (HWY_LIKELY(hn::AllTrue(kFloats, is_usual))) return result;
  std::array<float, 2 * kLanes> lanes;
  store(a, lanes.data());
  store(b, lanes.data() + kLanes);
  auto* first = reinterpret_cast<std::byte*>(lanes.data());
  const std::array<const std::byte*, 2> operands{first, first + kLanes * sizeof(float)};
  info(fn).loop(DType::f32)(first, operands.data(), kLanes);
  return hn::IfThenElse(is_usual, result, load(lanes.data()));
}

HWY_INLINE Vec logarithm(Vec x) {
  const Vec usual = narrowed(wide_log(lower(x)), wide_log(upper(x)));
  const Vec outside = hn::IfThenElse(hn::Eq(x, all(0)), all(-INFINITY), all(NAN));
  return hn::IfThenElse(hn::Gt(x, all(0)), hn::IfThenElse(hn::IsInf(x), x, usual), outside);
}

template <bool kIsCosine>
HWY_INLINE Vec sine(Vec x) {
  return or_plain(narrowed(wide_sine<kIsCosine>(lower(x)), wide_sine<kIsCosine>(upper(x))),
                  hn::Lt(hn::Abs(x), all(0x1p30F)), kIsCosine ? Fn::cos : Fn::sin, x, x);
}

HWY_INLINE Vec power(Vec x, Vec y) {
  const Vec base = hn::Abs(x);
  Vec result = narrowed(wide_exp(lower(y) * wide_log(lower(base))),
                        wide_exp(upper(y) * wide_log(upper(base))));
  const auto is_zero = hn::Eq(x, all(0));
  const auto is_whole = hn::Eq(y, hn::Floor(y));
  const auto is_odd = hn::AndNot(hn::Eq(y, hn::Floor(y * all(0.5F)) * all(2)), is_whole);
  result = hn::IfThenZeroElse(hn::And(is_zero, hn::Gt(y, all(0))), result);
  result = hn::IfThenElse(is_odd, hn::CopySign(result, x), result);
  const auto is_unusual =
      hn::Or(hn::And(is_zero, hn::Lt(y, all(0))), hn::AndNot(is_whole, hn::Lt(x, all(0))));
  return or_plain(result, hn::AndNot(is_unusual, hn::And(hn::IsFinite(x), hn::IsFinite(y))),
                  Fn::pow, x, y);
}

/// Each lane plus all those before it.
template <int kShift = 1>
HWY_INLINE Wide add_earlier_lanes(Wide x) {
  if constexpr (kShift < kLanes / 2) {
    const auto from = hn::Max(hn::Iota(hn::RebindToSigned<decltype(kDoubles)>(), -kShift),
                              hn::Zero(hn::RebindToSigned<decltype(kDoubles)>()));
    const Wide moved = hn::TableLookupLanes(x, hn::IndicesFromVec(kDoubles, from));
    return add_earlier_lanes<2 * kShift>(x +
                                         hn::IfThenZeroElse(hn::FirstN(kDoubles, kShift), moved));
  } else {
    return x;
  }
}

/// `total` is the sum of what came before, in every lane.
HWY_INLINE Wide continue_sum(Wide x, Wide& total) {
  const Wide sums = add_earlier_lanes(x);
  const Wide result = total + sums;
  total = total +
          hn::TableLookupLanes(sums, hn::IndicesFromVec(kDoubles, hn::Set(kLongs, kLanes / 2 - 1)));
  return result;
}

inline void running_sums(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = operands->row<float>(row);
    float* y = result.row<float>(row);
    Wide total = wide(0);
    for (int64_t left = columns; left > 0; left -= kLanes, x += kLanes, y += kLanes) {
      const Vec terms = left >= kLanes ? load(x) : load_first(x, left);
      const Wide low = continue_sum(lower(terms), total);
      const Vec sums = narrowed(low, continue_sum(upper(terms), total));
      left >= kLanes ? store(sums, y) : store_first(sums, y, left);
    }
  }
}

inline TileKernels::Map find_scan(Fn fn) { return fn == Fn::add ? running_sums : nullptr; }
#else
inline TileKernels::Map find_scan(Fn /*fn*/) { return nullptr; }
#endif

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
