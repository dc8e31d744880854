#pragma once

#include <fmt/core.h>

#include "anyshape/error.h"

namespace anyshape {

/// Reports a mistake in a model, an option, a file or a call.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void internal_error(std::string_view what, const char* file, int line) {
  throw InternalError(fmt::format("Bug in anyshape at {}:{}: {}", file, line, what));
}

}  // namespace anyshape

/// States an invariant that only a bug in anyshape can break.
#define ANYSHAPE_ASSERT(condition) \
  ((condition) ? void() : ::anyshape::internal_error(#condition, __FILE__, __LINE__))

#define ANYSHAPE_UNREACHABLE() ::anyshape::internal_error("unreachable", __FILE__, __LINE__)
