#pragma once

#include <cstdint>
#include <memory>

namespace anyshape {

/// A cache line, and the widest vector.
constexpr int64_t kAlignment = 64;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t step) { return ceil_div(a, step) * step; }

/// Uninitialized memory aligned to kAlignment. Throws Error when there is not enough.
std::shared_ptr<void> allocate(int64_t bytes);

/// The same for a call's outputs. A few large blocks are kept when they are freed and handed out
/// again, because faulting in fresh pages can take longer than the call itself.
std::shared_ptr<void> allocate_recycled(int64_t bytes);

}  // namespace anyshape
