// Rounding whole rows to integers.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_QUANTIZE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_QUANTIZE_INL_H
#undef ANYSHAPE_CPU_SIMD_QUANTIZE_INL_H
#else
#define ANYSHAPE_CPU_SIMD_QUANTIZE_INL_H
#endif

#include <bit>

#include "base/scalar.h"
#include "cpu/simd/dots-inl.h"
#include "cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

// NOLINTBEGIN(modernize-avoid-c-arrays): vector types lose their alignment in a std::array.

/// Multiplies QuantizeRows::kRotated elements by the Hadamard matrix, rounding as rotate_rows does.
class Rotation {
 public:
  static constexpr int kVectors = QuantizeRows::kRotated / kLanes;

  HWY_INLINE Rotation() {
    for (int stage = 0; stage < kStages; ++stage) {
      const Words lanes = hn::Iota(kInts, 0);
      partners_[stage] = hn::Xor(lanes, all_words(1 << stage));
      signs_[stage] =
          hn::IfThenElse(hn::RebindMask(kFloats, hn::Lt(lanes, partners_[stage])), all(1), all(-1));
    }
  }

  HWY_INLINE void apply(Vec* x) const {
#pragma GCC unroll 8
    for (int stage = 0; stage < kStages; ++stage) {
      const auto partners = hn::IndicesFromVec(kFloats, partners_[stage]);
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i)
        x[i] = hn::MulAdd(x[i], signs_[stage], hn::TableLookupLanes(x[i], partners));
    }
#pragma GCC unroll 8
    for (int stage = 0; stage < std::countr_zero<unsigned>(kVectors); ++stage) {
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i) {
        const int other = i | 1 << stage;
        if (other == i) continue;
        const Vec sum = x[i] + x[other];
        x[other] = x[i] - x[other];
        x[i] = sum;
      }
    }
  }

 private:
  static constexpr int kStages = std::countr_zero<unsigned>(kLanes);  // Those inside a vector.
  Words partners_[kStages + 1];
  Vec signs_[kStages + 1];
};

/// Writes x * factors, and zeros up to a multiple of kRotated. Returns the largest magnitude, which
/// is NaN if any element is.
template <bool kRotates>
HWY_INLINE float apply_factors(float* to, const float* x, const float* factors, int64_t length,
                               const Rotation& rotation) {
  Words largest = all_words(0);
  for (int64_t first = 0; first < length; first += QuantizeRows::kRotated) {
    Vec block[Rotation::kVectors];
    const bool is_whole = first + QuantizeRows::kRotated <= length;
#pragma GCC unroll 8
    for (int i = 0; i < Rotation::kVectors; ++i) {
      const int64_t at = first + i * kLanes;
      const int64_t count = std::clamp<int64_t>(length - at, 0, kLanes);
      block[i] = HWY_LIKELY(is_whole) ? load(x + at) * load(factors + at)
                                      : load_first(x + at, count) * load_first(factors + at, count);
    }
    if (kRotates) rotation.apply(block);
#pragma GCC unroll 8
    for (int i = 0; i < Rotation::kVectors; ++i) {
      largest = hn::Max(largest, as_words(block[i]) & all_words(INT32_MAX));
      store(block[i], to + first + i * kLanes);
    }
  }
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, largest)));
}

// NOLINTEND(modernize-avoid-c-arrays)

HWY_INLINE float find_int16_scale(const float* x, int64_t length, float largest) {
  // The squares are those of fractions, so that they neither overflow nor vanish.
  const Vec inverse = all(1 / largest);
  float most = 0;
  for (int64_t first = 0; first < length; first += NarrowLinear::kInt16Block) {
    Vec even = all(0);
    Vec odd = all(0);
    for (int64_t i = first; i < std::min(length, first + NarrowLinear::kInt16Block);
         i += 2 * kLanes) {
      const Vec a = load(x + i) * inverse;
      const Vec b = load(x + i + kLanes) * inverse;
      even = hn::MulAdd(a, a, even);
      odd = hn::MulAdd(b, b, odd);
    }
    most = std::max(most, sum_of(even + odd));
  }
  return largest * std::max(std::sqrt(most) / QuantizeRows::kInt16Norm, 1.0F / INT16_MAX);
}

/// Rounds `count` elements of x / scale. Those of the last vector go through `x` itself.
template <class T, bool kClamps>
HWY_INLINE void store_codes(T* to, float* x, int64_t count, float scale, int32_t zero) {
  if (!(scale > 0)) return void(std::fill_n(to, count, static_cast<T>(zero)));
  const hn::Rebind<T, Floats> narrow;
  const Vec inverse = all(1 / scale);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec steps =
        kClamps ? hn::Min(hn::Max(load(x + i), all(-256)), all(256)) : load(x + i) * inverse;
    // Adding this leaves the nearest integer in the low bits.
    const Words codes = as_words(steps + all(0x1.8p23F)) - all_words(0x4b400000 - zero);
    const bool is_whole = i + kLanes <= count;
    hn::StoreU(hn::DemoteTo(narrow, codes), narrow, is_whole ? to + i : reinterpret_cast<T*>(x));
    if (!is_whole) std::memcpy(to + i, x, (count - i) * sizeof(T));
  }
}

/// `x` has whole blocks.
HWY_INLINE void store_blocks(float* out, const float* x, int64_t length, int64_t block) {
  const hn::Rebind<int8_t, Floats> bytes;
  for (const float* end = x + length; x < end; x += block, out += block / 4 + 2) {
    Words bits = all_words(0);
    for (int64_t i = 0; i < block; i += kLanes)
      bits = hn::Max(bits, as_words(load(x + i)) & all_words(INT32_MAX));
    const auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, bits)));
    const float scale = !std::isfinite(largest)
                            ? NAN
                            : (largest < QuantizeRows::kNegligible ? 0 : largest / INT8_MAX);
    const Vec inverse = all(scale > 0 ? 1 / scale : 0);
    const Words keep = all_words(scale > 0 ? -1 : 0);
    Words sum = all_words(0);
    for (int64_t i = 0; i < block; i += kLanes) {
      const Words codes =
          (as_words(load(x + i) * inverse + all(0x1.8p23F)) - all_words(0x4b400000)) & keep;
      hn::StoreU(hn::DemoteTo(bytes, codes), bytes, reinterpret_cast<int8_t*>(out) + i);
      sum = sum + codes;
    }
    out[block / 4] = scale;
    out[block / 4 + 1] = static_cast<float>(hn::GetLane(hn::SumOfLanes(kInts, sum)));
  }
}

template <RowCoding kCoding>
void quantize_rows_as(const RowsToQuantize& job) {
  const Rotation rotation;
  for (int64_t row = 0; row < job.rows; ++row) {
    const float largest = apply_factors<kCoding == RowCoding::int8>(
        job.scratch, job.x.row<float>(row), job.factors, job.length, rotation);
    float* out = job.result.row<float>(row);
    float scale = std::isfinite(largest) ? 0 : NAN;
    if (scale == 0 && kCoding >= RowCoding::fixed) {
      scale = 1;
    } else if (scale == 0 && largest >= QuantizeRows::kNegligible) {
      scale = kCoding == RowCoding::int8 ? largest / INT8_MAX
                                         : find_int16_scale(job.scratch, job.length, largest);
    }
    if (kCoding == RowCoding::blocks) {
      std::fill(job.scratch + job.length,
                job.scratch + (job.length + job.block - 1) / job.block * job.block, 0.0F);
      store_blocks(out, job.scratch, job.length, job.block);
    } else if (kCoding == RowCoding::int16) {
      store_codes<int16_t, false>(reinterpret_cast<int16_t*>(out), job.scratch, 2 * job.words,
                                  scale, 0);
    } else {
      store_codes<uint8_t, kCoding == RowCoding::fixed>(
          reinterpret_cast<uint8_t*>(out), job.scratch, 4 * job.words, scale,
          kCoding == RowCoding::int8 ? 128 : job.zero);
    }
    out[job.words] = scale;
  }
}

inline void quantize_rows(const RowsToQuantize& job) {
  if (job.coding == RowCoding::blocks) return quantize_rows_as<RowCoding::blocks>(job);
  if (job.coding == RowCoding::int16) return quantize_rows_as<RowCoding::int16>(job);
  job.coding == RowCoding::int8 ? quantize_rows_as<RowCoding::int8>(job)
                                : quantize_rows_as<RowCoding::fixed>(job);
}

inline void quantize_panels(float* panels, float* scales, int64_t depth, int64_t columns) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    float* x = panels + column / kMaxLanes * depth * kMaxLanes + column % kMaxLanes;
    Words bits = all_words(0);
    for (int64_t k = 0; k < depth; ++k)
      bits = hn::Max(bits, as_words(load(x + k * kMaxLanes)) & all_words(INT32_MAX));
    const Vec largest = as_floats(bits);
    const auto is_finite = hn::Lt(largest, all(INFINITY));
    const auto counts = hn::And(is_finite, hn::Ge(largest, all(QuantizeRows::kNegligible)));
    const Vec fraction = hn::IfThenElseZero(counts, all(1) / largest);
    Vec most = all(0);
    for (int64_t first = 0; first < depth; first += NarrowLinear::kInt16Block) {
      Vec squares = all(0);
      for (int64_t k = first; k < std::min(depth, first + NarrowLinear::kInt16Block); ++k) {
        const Vec part = load(x + k * kMaxLanes) * fraction;
        squares = hn::MulAdd(part, part, squares);
      }
      most = hn::Max(most, squares);
    }
    const Vec step = hn::Max(hn::Sqrt(most) / all(QuantizeRows::kInt16Norm), all(1.0F / INT16_MAX));
    store(hn::IfThenElse(is_finite, hn::IfThenElseZero(counts, largest * step), all(NAN)),
          scales + column);
    // What a column that is not finite gets makes no difference.
    const Vec inverse = fraction / step;
    for (int64_t k = 0; k < depth; k += 2) {
      const Words low = as_words(load(x + k * kMaxLanes) * inverse + all(0x1.8p23F));
      const Words high = k + 1 < depth
                             ? as_words(load(x + (k + 1) * kMaxLanes) * inverse + all(0x1.8p23F))
                             : all_words(0);
      store(as_floats((low & all_words(0xffff)) | hn::ShiftLeft<16>(high)), x + k / 2 * kMaxLanes);
    }
  }
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
