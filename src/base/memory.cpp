#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include <mutex>
#include <vector>
#include "base/error.h"

namespace anyshape {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;

/// Where it is busy, callers do without it, so none waits and a fork cannot leave one stuck.
class Recycler {
 public:
  struct Block {
    std::shared_ptr<void> memory;
    int64_t bytes;
  };

  Block take(int64_t bytes) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      const auto fits = [&](const Block& block) {
        return block.bytes >= bytes && block.bytes / 2 <= bytes;
      };
      if (const auto found = std::ranges::find_if(blocks_, fits); found != blocks_.end()) {
        Block block = std::move(*found);
        blocks_.erase(found);
        return block;
      }
    }
    return {allocate(bytes), bytes};
  }

  void give(Block block) {
    constexpr int64_t kMostKept = int64_t{128} << 20;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || block.bytes > kMostKept) return;
    blocks_.insert(blocks_.begin(), std::move(block));
    int64_t total = 0;
    std::erase_if(blocks_, [&](const Block& kept) { return (total += kept.bytes) > kMostKept; });
  }

 private:
  std::mutex mutex_;
  std::vector<Block> blocks_;  // The newest first.
};

}  // namespace

std::shared_ptr<void> allocate(int64_t bytes) {
  // Huge pages make the first touch of weights and arenas several times cheaper.
  const bool large = bytes >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, large ? kHugePage : kAlignment, std::max<int64_t>(bytes, 1)) != 0) {
    fail("Out of memory: cannot allocate {} bytes.", bytes);
  }
  if (large) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {data, std::free};
}

std::shared_ptr<void> allocate_recycled(int64_t bytes) {
  if (bytes < kHugePage) return allocate(bytes);
  // Never destroyed, because outputs may outlive static objects.
  static auto* const recycler = new Recycler;
  Recycler::Block block = recycler->take(bytes);
  void* data = block.memory.get();
  return {data, [block = std::move(block)](void*) mutable { recycler->give(std::move(block)); }};
}

}  // namespace anyshape
