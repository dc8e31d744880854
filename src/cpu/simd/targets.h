// The instruction sets that Highway compiles for. It comes before any of its headers.
#pragma once

// The portable target is whatever the compiler's baseline is: NEON on Arm, plain C++ on x86.
#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1))
#else
#define HWY_COMPILE_ONLY_STATIC 1
#endif
