// Compiles the kernels once for each instruction set, and chooses among them.
#include "cpu/simd/simd.h"

#include <cstdlib>

#include "base/error.h"
#include "base/scalar.h"
#include "base/text.h"
#include "cpu/simd/targets.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/simd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/blocks-inl.h"
#include "cpu/simd/product-inl.h"
#include "cpu/simd/quantize-inl.h"
#include "cpu/simd/softmax-inl.h"
#include "cpu/simd/winograd-inl.h"

namespace anyshape::cpu::HWY_NAMESPACE {

TileKernels tile_kernels();  // In tile_kernels.cpp.

template <bool kHasVnni, bool kHasBf16>
PackedKernels find_packed(Packing packing) {
  constexpr int kFew = 3;
  switch (packing) {
    case Packing::f16:
      return {multiply<FloatDot>, unpack<FromF16>, multiply<FloatDot, FromF16>, 6 * Product::kRows};
    case Packing::bf16: {
      PackedKernels kernels{multiply<FloatDot>, unpack<FromBf16>,
                            multiply<FloatDot, FromBf16, kFew>, 2 * kFew};
#if HWY_TARGET == HWY_AVX3
      if (kHasBf16) kernels.multiply_pairs = multiply<Bf16Dot>, kernels.make_pairs = round_to_bf16;
#endif
      return kernels;
    }
    case Packing::blocks:
      return {multiply<FloatDot>, unpack<FromBlocks>, multiply<FloatDot, FromBlocks, kFew>, kFew};
    case Packing::integer_blocks:
      return {multiply_integer_blocks<Int8Dot<kHasVnni>>};
    case Packing::int16:
      return {multiply<Int16Dot<kHasVnni>>};
    case Packing::int8:
      return {multiply<Int8Dot<kHasVnni>>};
    case Packing::int4:
      return {multiply<Int8Dot<kHasVnni>>, unpack<FromInt4>,
              multiply<Int8Dot<kHasVnni>, FromInt4, kFew>, kFew};
  }
  return {};
}

template <bool kHasVnni = false, bool kHasBf16 = false>
Simd make_simd(std::string_view name) {
  return {tile_kernels(),
          name,
          softmax,
          multiply<FloatDot>,
          find_packed<kHasVnni, kHasBf16>,
          quantize_rows,
          quantize_panels,
          to_winograd,
          from_winograd,
          burn};
}

#if HWY_TARGET == HWY_AVX3
const Simd& plain() {
  static const Simd simd = make_simd("avx512");
  return simd;
}
const Simd& with_vnni() {
  static const Simd simd = make_simd<true>("avx512vnni");
  return simd;
}
const Simd& with_bf16() {
  static const Simd simd = make_simd<true, true>("avx512bf16");
  return simd;
}
#elif HWY_TARGET == HWY_AVX2
const Simd& plain() {
  static const Simd simd = make_simd("avx2");
  return simd;
}
const Simd& with_vnni() {
  static const Simd simd = make_simd<true>("avxvnni");
  return simd;
}
#else
const Simd& plain() {
  static const Simd simd = make_simd("portable");
  return simd;
}
#endif

}  // namespace anyshape::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace anyshape::cpu {

std::vector<const Simd*> supported_simd() {
  std::vector<const Simd*> supported;
#if HWY_TARGETS & HWY_AVX3
  if ((hwy::SupportedTargets() & HWY_AVX3) != 0) {
    const bool has_vnni = __builtin_cpu_supports("avx512vnni");
    if (has_vnni && __builtin_cpu_supports("avx512bf16")) supported.push_back(&N_AVX3::with_bf16());
    if (has_vnni) supported.push_back(&N_AVX3::with_vnni());
    supported.push_back(&N_AVX3::plain());
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) {
    // Not every compiler's __builtin_cpu_supports knows this one.
    unsigned features = 0;
    unsigned other = 0;
    __get_cpuid_count(7, 1, &features, &other, &other, &other);
    if ((features & bit_AVXVNNI) != 0) supported.push_back(&N_AVX2::with_vnni());
    supported.push_back(&N_AVX2::plain());
  }
#endif
  supported.push_back(&HWY_STATIC_DISPATCH(plain)());
  return supported;
}

const Simd& default_simd() {
  static const std::vector<const Simd*> supported = supported_simd();
  const char* wanted = std::getenv("ANYSHAPE_ISA");
  for (const Simd* simd : supported) {
    if (wanted == nullptr || *wanted == '\0' || simd->name == wanted) return *simd;
  }
  fail("ANYSHAPE_ISA is {}, but this CPU has only {}.", quote(wanted),
       join(supported, [](const Simd* simd) { return quote(simd->name); }));
}

}  // namespace anyshape::cpu
#endif
