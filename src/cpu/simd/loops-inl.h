// The plain loops of simple functions on common types, which the compiler turns into vector code.
//
// Highway includes this once for each instruction set.
#if defined(ANYSHAPE_CPU_SIMD_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYSHAPE_CPU_SIMD_LOOPS_INL_H
#undef ANYSHAPE_CPU_SIMD_LOOPS_INL_H
#else
#define ANYSHAPE_CPU_SIMD_LOOPS_INL_H
#endif

#include <hwy/highway.h>

#include "ir/function_definitions.h"

HWY_BEFORE_NAMESPACE();
namespace anyshape::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_STATIC_TARGET
// The plain loops are compiled for this one already.
inline ElementLoop find_loop(Fn /*fn*/, DType /*dtype*/) { return nullptr; }
inline ElementLoop find_cast_loop(DType /*from*/, DType /*to*/) { return nullptr; }
#else
/// Inlined here, the loop is compiled for this instruction set.
template <ElementLoop kLoop>
HWY_FLATTEN void recompiled(std::byte* result, const std::byte* const* operands, int64_t count) {
  kLoop(result, operands, count);
}

template <class... T>
struct Types {
  /// What `find` gives for the type that stores `dtype`, or null if that is none of these.
  template <class Find>
  static ElementLoop search(DType dtype, Find find) {
    if (is_narrow(dtype)) return nullptr;
    return visit_dtype(dtype, [&]<class U>(U zero) -> ElementLoop {
      if constexpr ((std::is_same_v<U, T> || ...)) return find(zero);
      return nullptr;
    });
  }
};

using Integers = Types<int32_t, int64_t>;
using Signed = Types<int32_t, int64_t, double>;
using Numbers = Types<int32_t, int64_t, float, double>;

template <Fn kFn, class Among>
ElementLoop recompile(DType dtype) {
  return Among::search(dtype, []<class T>(T) -> ElementLoop {
    return recompiled<definitions::Of<kFn>::template kLoop<T> >;
  });
}

/// There is no vector division of integers, but for 32 bits that of doubles truncates alike.
inline void divide_words(std::byte* result, const std::byte* const* operands, int64_t count) {
  const auto* a = reinterpret_cast<const int32_t*>(operands[0]);
  const auto* b = reinterpret_cast<const int32_t*>(operands[1]);
  int32_t may_trap = 0;
  for (int64_t i = 0; i < count; ++i) may_trap |= static_cast<uint32_t>(b[i]) + 1 < 2 ? 1 : 0;
  if (may_trap != 0) return info(Fn::div).loop(DType::i32)(result, operands, count);
  ANYSHAPE_INDEPENDENT_STEPS
  for (int64_t i = 0; i < count; ++i)
    reinterpret_cast<int32_t*>(result)[i] = static_cast<int32_t>(static_cast<double>(a[i]) / b[i]);
}

inline ElementLoop find_loop(Fn fn, DType dtype) {
  if (fn == Fn::select) {
    return Types<Boolean, uint8_t, int64_t, double>::search(
        dtype, []<class T>(T) -> ElementLoop { return recompiled<definitions::run_select<T> >; });
  }
  if (fn == Fn::div && dtype == DType::i32) return divide_words;
  // clang-format off
  switch (fn) {
    case Fn::add: return recompile<Fn::add, Signed>(dtype);
    case Fn::sub: return recompile<Fn::sub, Signed>(dtype);
    case Fn::mul: return recompile<Fn::mul, Signed>(dtype);
    case Fn::div: return recompile<Fn::div, Types<double>>(dtype);
    case Fn::min: return recompile<Fn::min, Integers>(dtype);
    case Fn::max: return recompile<Fn::max, Integers>(dtype);
    case Fn::is_nan: return recompile<Fn::is_nan, Types<float>>(dtype);
    case Fn::equal: return recompile<Fn::equal, Numbers>(dtype);
    case Fn::less: return recompile<Fn::less, Numbers>(dtype);
    case Fn::less_equal: return recompile<Fn::less_equal, Numbers>(dtype);
    default: return nullptr;
  }
  // clang-format on
}

inline ElementLoop find_cast_loop(DType from, DType to) {
  return Numbers::search(from, [&]<class From>(From) {
    // A float may be out of an integer's range, and those checks do not become vector code.
    using Results = std::conditional_t<kIsFloat<From>, Types<Boolean, float, double>,
                                       Types<Boolean, int32_t, int64_t, float, double> >;
    return Results::search(to, []<class To>(To) -> ElementLoop {
      return recompiled<definitions::kCastLoop<From, To> >;
    });
  });
}
#endif

}  // namespace anyshape::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
