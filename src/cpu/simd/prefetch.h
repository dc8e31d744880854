// Asking for memory ahead of its use, which another core often holds.
#pragma once

#include <cstddef>
#include <cstdint>

namespace anyshape::cpu {

inline void fetch_to_read(const void* line) { __builtin_prefetch(line, 0, 3); }

inline void fetch_to_write(const void* line) {
#if defined(__x86_64__)
  // The builtin asks for a shared copy, unless the whole build is for newer CPUs.
  asm("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1, 3);
#endif
}

/// `count` rows of `bytes` each, which lie `stride` bytes apart.
template <void (*kFetch)(const void*) = fetch_to_read>
void fetch_rows(const void* first, int64_t count, int64_t stride, int64_t bytes) {
  constexpr int64_t kLine = 64;
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t at = 0; at < bytes; at += kLine)
      kFetch(static_cast<const std::byte*>(first) + row * stride + at);
  }
}

}  // namespace anyshape::cpu
