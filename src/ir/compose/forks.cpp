#include "ir/compose/forks.h"

#include "base/error.h"

namespace anyshape {

int64_t fork_on_length(Builder& b, const sym::Int& length, int64_t least, int64_t most) {
  b.require(length >= least && length <= most, "takes a list of {} to {} integers, but got {}",
            {least, most, length});
  for (int64_t count = least; count < most; ++count) {
    const std::optional<bool> is_reached = b.fork(length <= count);
    if (!is_reached) {
      fail("Its rank follows the length of a list, which must be fixed inside a branch or loop.");
    }
    if (*is_reached) return count;
  }
  return most;
}

}  // namespace anyshape
