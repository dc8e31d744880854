// Elementwise functions over tiles.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_MAP_INL_H
#undef ANYSHAPE_CPU_SIMD_MAP_INL_H
#else
#define ANYSHAPE_CPU_SIMD_MAP_INL_H
#endif

#include "cpu/simd/math-inl.h"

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

inline void map_select(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) {
  const hn::Rebind<uint8_t, Floats> bytes;
  const int64_t condition_step = step_of(operands[0]);
  const int64_t a_step = step_of(operands[1]);
  const int64_t b_step = step_of(operands[2]);
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* condition = operands[0].row<uint8_t>(row);
    const float* a = operands[1].row<float>(row);
    const float* b = operands[2].row<float>(row);
    float* y = result.row<float>(row);
    int64_t left = columns;
    for (; left >= kLanes;
         left -= kLanes, condition += condition_step, a += a_step, b += b_step, y += kLanes) {
      const auto is_false =
          hn::Eq(hn::PromoteTo(kInts, hn::LoadU(bytes, condition)), hn::Zero(kInts));
      store(hn::IfThenElse(hn::RebindMask(kFloats, is_false), load(b), load(a)), y);
    }
    for (int64_t i = 0; i < left; ++i) y[i] = condition[i] != 0 ? a[i] : b[i];
  }
}

HWY_INLINE Vec add_integers(Vec a, Vec b) {
  return hn::BitCast(kFloats, hn::BitCast(kUnsigned, a) + hn::BitCast(kUnsigned, b));
}

inline TileKernels::Map find_map(Fn fn, DType dtype) {
  if (dtype == DType::i32 && fn == Fn::add) return map_binary<add_integers>;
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
    case Fn::select: return map_select;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
