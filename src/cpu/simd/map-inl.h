// Elementwise functions over tiles.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_MAP_INL_H
#undef ANYSHAPE_CPU_SIMD_MAP_INL_H
#else
#define ANYSHAPE_CPU_SIMD_MAP_INL_H
#endif

#include "cpu/simd/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

/// How far to move along an operand's row for each vector.
HWY_INLINE int64_t step_of(const Tile& operand) { return operand.is_splat ? 0 : kLanes; }

template <Vec (*kFunction)(Vec)>
void map_unary(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const Tile out = result;
  const Tile in = operands[0];
  const int64_t step = step_of(in);
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = in.row<float>(row);
    float* y = out.row<float>(row);
    int64_t left = columns;
    for (; left >= kLanes; left -= kLanes, x += step, y += kLanes) store(kFunction(load(x)), y);
    if (left > 0) store_first(kFunction(load_first(x, left)), y, left);
  }
}

template <Vec (*kFunction)(Vec, Vec)>
void map_binary(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const Tile out = result;
  const Tile first = operands[0];
  const Tile second = operands[1];
  const int64_t a_step = step_of(first);
  const int64_t b_step = step_of(second);
  for (int64_t row = 0; row < rows; ++row) {
    const float* a = first.row<float>(row);
    const float* b = second.row<float>(row);
    float* y = out.row<float>(row);
    int64_t left = columns;
#pragma GCC unroll 4
    for (; left >= kLanes; left -= kLanes, a += a_step, b += b_step, y += kLanes)
      store(kFunction(load(a), load(b)), y);
    if (left > 0) store_first(kFunction(load_first(a, left), load_first(b, left)), y, left);
  }
}

template <class Bytes>
HWY_INLINE Vec choose(Bytes condition, Vec a, Vec b) {
  const auto is_false = hn::Eq(hn::PromoteTo(kInts, condition), hn::Zero(kInts));
  return hn::IfThenElse(hn::RebindMask(kFloats, is_false), b, a);
}

/// Only moves bits, so it serves every type of 4 bytes.
inline void map_select(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const hn::Rebind<uint8_t, Floats> bytes;
  const Tile out = result;
  const std::array in{operands[0], operands[1], operands[2]};
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* condition = in[0].row<uint8_t>(row);
    const float* a = in[1].row<float>(row);
    const float* b = in[2].row<float>(row);
    float* y = out.row<float>(row);
    int64_t left = columns;
    for (; left >= kLanes; left -= kLanes, condition += step_of(in[0]), a += step_of(in[1]),
                           b += step_of(in[2]), y += kLanes)
      store(choose(hn::LoadU(bytes, condition), load(a), load(b)), y);
    if (left == 0) continue;
    store_first(
        choose(load_first(bytes, condition, left), load_first(a, left), load_first(b, left)), y,
        left);
  }
}

constexpr Whole<uint8_t> kFlags;
using Flags = hn::Vec<decltype(kFlags)>;

/// Any byte but 0 is true in an operand. Only 1 is in a result.
template <Fn kFn>
HWY_INLINE Flags logical(Flags a, Flags b) {
  const Flags one = hn::Set(kFlags, 1);
  if (kFn == Fn::logical_and) return hn::Min(hn::Min(a, b), one);
  if (kFn == Fn::logical_or) return hn::Min(hn::Or(a, b), one);
  return hn::Xor(hn::Min(a, one), kFn == Fn::logical_not ? one : hn::Min(b, one));
}

template <Fn kFn>
void map_logical(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  constexpr int64_t kCount = hn::MaxLanes(kFlags);
  const Tile out = result;
  const Tile first = operands[0];
  const Tile second = operands[kFn == Fn::logical_not ? 0 : 1];
  for (int64_t row = 0; row < rows && columns > 0; ++row) {
    const uint8_t* a = first.row<uint8_t>(row);
    const uint8_t* b = second.row<uint8_t>(row);
    uint8_t* y = out.row<uint8_t>(row);
    // A splat of bytes is shorter than a vector of them.
    const Flags a_splat = hn::Set(kFlags, *a);
    const Flags b_splat = hn::Set(kFlags, *b);
    int64_t i = 0;
    for (; i + kCount <= columns; i += kCount) {
      hn::StoreU(logical<kFn>(first.is_splat ? a_splat : hn::LoadU(kFlags, a + i),
                              second.is_splat ? b_splat : hn::LoadU(kFlags, b + i)),
                 kFlags, y + i);
    }
    if (const int64_t left = columns - i; left > 0) {
      store_first(logical<kFn>(first.is_splat ? a_splat : load_first(kFlags, a + i, left),
                               second.is_splat ? b_splat : load_first(kFlags, b + i, left)),
                  kFlags, y + i, left);
    }
  }
}

HWY_INLINE Vec add_integers(Vec a, Vec b) {
  return hn::BitCast(kFloats, hn::BitCast(kUnsigned, a) + hn::BitCast(kUnsigned, b));
}

inline TileKernels::Map find_logical(Fn fn) {
  if (fn == Fn::logical_and || fn == Fn::min) return map_logical<Fn::logical_and>;
  if (fn == Fn::logical_or || fn == Fn::max) return map_logical<Fn::logical_or>;
  if (fn == Fn::logical_xor) return map_logical<Fn::logical_xor>;
  return fn == Fn::logical_not ? map_logical<Fn::logical_not> : nullptr;
}

inline TileKernels::Map find_map(Fn fn, DType dtype) {
  if (dtype == DType::i32 && fn == Fn::add) return map_binary<add_integers>;
  if (fn == Fn::select && size_of(dtype) == sizeof(float)) return map_select;
  // With one lane, the plain loops are faster.
  if (dtype == DType::boolean && kLanes > 1) return find_logical(fn);
  if (dtype != DType::f32) return nullptr;
  // clang-format off
  switch (fn) {
    case Fn::neg: return map_unary<negative>;
    case Fn::abs: return map_unary<absolute>;
    case Fn::floor: return map_unary<round_down>;
    case Fn::ceil: return map_unary<round_up>;
    case Fn::round: return map_unary<round_to_even>;
    case Fn::sqrt: return map_unary<square_root>;
    case Fn::exp: return map_unary<exp>;
    case Fn::erf: return map_unary<erf>;
    case Fn::tanh: return map_unary<tanh>;
    case Fn::sigmoid: return map_unary<sigmoid>;
    case Fn::gelu: return map_unary<gelu>;
    case Fn::gelu_tanh: return map_unary<gelu_tanh>;
    case Fn::add: return map_binary<plus>;
    case Fn::sub: return map_binary<minus>;
    case Fn::mul: return map_binary<times>;
    case Fn::div: return map_binary<over>;
    case Fn::min: return map_binary<minimum>;
    case Fn::max: return map_binary<maximum>;
#if HWY_NATIVE_FMA && HWY_HAVE_FLOAT64
    case Fn::log: return map_unary<logarithm>;
    case Fn::sin: return map_unary<sine<false>>;
    case Fn::cos: return map_unary<sine<true>>;
    case Fn::pow: return map_binary<power>;
#endif
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
