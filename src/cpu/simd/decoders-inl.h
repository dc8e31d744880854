// How a micro-kernel gets vectors of weights out of each packing.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_DECODERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_DECODERS_INL_H
#undef ANYSHAPE_CPU_SIMD_DECODERS_INL_H
#else
#define ANYSHAPE_CPU_SIMD_DECODERS_INL_H
#endif

#include "cpu/simd/dots-inl.h"
#include "cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

// A decoder stands at one vector's columns of one group. get(i) gives the words for step i of its
// kSteps. `from` is where those columns start in the group, and `block` where the parameters of its
// whole panel do.

struct Plain {
  static constexpr int kSteps = 1;
  static constexpr int kLaneBytes = 4;
  Words words;

  static HWY_INLINE Plain open(const std::byte* from, const std::byte* /*block*/,
                               int64_t /*lane*/) {
    return {load_words(from)};
  }
  HWY_INLINE Words get(int /*step*/) const { return words; }
};

struct FromF16 : Plain {
  static constexpr int kLaneBytes = 2;

  /// The weights are finite, which is all that Highway converts on every target.
  static HWY_INLINE FromF16 open(const std::byte* from, const std::byte* /*block*/,
                                 int64_t /*lane*/) {
    const hn::Rebind<hwy::float16_t, Floats> halves;
    return {as_words(
        hn::PromoteTo(kFloats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from))))};
  }
};

struct FromBf16 : Plain {
  static constexpr int kSteps = 2;

  static HWY_INLINE FromBf16 open(const std::byte* from, const std::byte* /*block*/,
                                  int64_t /*lane*/) {
    return {load_words(from)};
  }
  HWY_INLINE Words get(int step) const {
    return step == 0 ? hn::ShiftLeft<16>(words) : words & all_words(-0x10000);
  }
};

struct FromBlocks : Plain {
  static constexpr int kSteps = 8;
  Vec scale;
  Vec offset;

  static HWY_INLINE FromBlocks open(const std::byte* from, const std::byte* block, int64_t lane) {
    const float* parameters = reinterpret_cast<const float*>(block) + lane;
    return {{load_words(from)}, load(parameters), load(parameters + kMaxLanes)};
  }
  HWY_INLINE Words get(int step) const {
    const Words codes = hn::ShiftRightSame(words, 4 * step) & all_words(15);
    return as_words(hn::MulAdd(hn::ConvertTo(kFloats, codes), scale, offset));
  }
};

struct FromInt4 {
  static constexpr int kSteps = 8;
  static constexpr int kLaneBytes = 4;
  const std::byte* rows;
  Words scale;   // In both halves of each word.
  Words offset;  // In each byte.

  static HWY_INLINE Words doubled(const std::byte* from) {
    const hn::Rebind<uint8_t, Floats> bytes;
    const Words x = hn::PromoteTo(kInts, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from)));
    return x | hn::ShiftLeft<16>(x);
  }
  static HWY_INLINE FromInt4 open(const std::byte* from, const std::byte* block, int64_t lane) {
    const Words offset = doubled(block + kMaxLanes + lane);
    return {from, doubled(block + lane), offset | hn::ShiftLeft<8>(offset)};
  }
  HWY_INLINE Words get(int step) const {
    const Words both = load_words(rows + step / 2 * 4 * kMaxLanes);
    const Words codes = (step % 2 == 0 ? both : hn::ShiftRight<4>(both)) & all_words(0x0f0f0f0f);
    // No product carries into the next byte.
#if HWY_TARGET == HWY_SCALAR
    const auto products = static_cast<uint32_t>(codes.raw) * (scale.raw & 0xffff);
    const auto shifts = static_cast<uint32_t>(offset.raw);
    constexpr uint32_t kTops = 0x80808080;
    return all_words(static_cast<int32_t>(((products & ~kTops) + (shifts & ~kTops)) ^
                                          ((products ^ shifts) & kTops)));
#else
    const hn::Repartition<uint16_t, Floats> halves;
    const hn::Repartition<uint8_t, Floats> bytes;
    const auto products = hn::BitCast(halves, codes) * hn::BitCast(halves, scale);
    return hn::BitCast(kInts, hn::BitCast(bytes, products) + hn::BitCast(bytes, offset));
#endif
  }
};

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
