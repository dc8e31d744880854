#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "anyshape/error.h"
#include "ir/text.h"

namespace anyshape {

/// The graph as the printer writes it, so that two spellings of one graph compare equal.
inline std::string canonical(std::string_view text) {
  return to_string(parse_graph(text), {.origins = false});
}

/// The message of the Error that `call` throws, or "".
inline std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace anyshape
