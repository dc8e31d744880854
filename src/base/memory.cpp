#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace anyshape {

std::shared_ptr<void> allocate(int64_t bytes) {
  // Huge pages make the first touch of weights and arenas several times cheaper.
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const bool large = bytes >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, large ? kHugePage : kAlignment, std::max<int64_t>(bytes, 1)) != 0) {
    fail("Out of memory: cannot allocate {} bytes.", bytes);
  }
  if (large) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {data, std::free};
}

}  // namespace anyshape
