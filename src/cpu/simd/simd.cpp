// Compiles the kernels once for each instruction set, and chooses among them.
#include "cpu/simd/simd.h"

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

// The portable target is whatever the compiler's baseline is: NEON on Arm, plain C++ on x86.
#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1))
#else
#define HWY_COMPILE_ONLY_STATIC 1
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/simd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/chain-inl.h"
#include "cpu/simd/map-inl.h"
#include "cpu/simd/product-inl.h"
#include "cpu/simd/rows-inl.h"
#include "cpu/simd/transpose-inl.h"

namespace anyshape::cpu::HWY_NAMESPACE {

constexpr Simd kSimd{
    HWY_TARGET == HWY_AVX3 ? "avx512" : (HWY_TARGET == HWY_AVX2 ? "avx2" : "portable"),
    find_map,
    find_fold,
    chain,
    softmax,
    normalize,
    multiply,
    transpose,
    burn};

}  // namespace anyshape::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace anyshape::cpu {

std::vector<const Simd*> supported_simd() {
  std::vector<const Simd*> supported;
#if HWY_TARGETS & HWY_AVX3
  if ((hwy::SupportedTargets() & HWY_AVX3) != 0) supported.push_back(&N_AVX3::kSimd);
#endif
#if HWY_TARGETS & HWY_AVX2
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) supported.push_back(&N_AVX2::kSimd);
#endif
  supported.push_back(&HWY_STATIC_DISPATCH(kSimd));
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
