#include "page_watch.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace anyshape::python {
namespace {

// From userfaultfd(2) and PAGEMAP_SCAN(2const), since the headers to build with may be older.
constexpr uint64_t kFeatureUnpopulated = 1 << 13;
constexpr uint64_t kFeatureAsync = 1 << 15;
constexpr uint64_t kFailUnlessWatched = 1 << 1;
constexpr uint64_t kPageIsWritten = 1 << 1;
struct Scan {
  uint64_t size = sizeof(Scan), flags, start, end, walk_end = 0, vec, vec_len, max_pages;
  uint64_t category_inverted = 0, category_mask, category_anyof_mask = 0, return_mask;
};
constexpr auto kPagemapScan = _IOWR('f', 16, Scan);

/// Calls on a descriptor of -1 fail, which reads as "cannot watch".
class Descriptors {
 public:
  static const Descriptors& get() {
    static std::optional<Descriptors> open;
    // A child's copies would still speak of its parent's memory.
    [[maybe_unused]] static const int on_fork =
        pthread_atfork(nullptr, nullptr, [] { open.reset(); });
    return open ? *open : open.emplace();
  }

  Descriptors()
      : faults(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY))),
        pagemap(::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)) {
    // Without this feature a write would wait for a handler, but then nothing can be registered.
    uffdio_api api{UFFD_API, kFeatureAsync | kFeatureUnpopulated, 0};
    ioctl(faults, UFFDIO_API, &api);
  }
  Descriptors(const Descriptors&) = delete;
  Descriptors& operator=(const Descriptors&) = delete;
  ~Descriptors() {
    close(faults);
    close(pagemap);
  }

  int faults;
  int pagemap;
};

}  // namespace

Span whole_pages(const Span& bytes) {
  static const auto page = static_cast<uintptr_t>(getpagesize());
  return {(bytes.begin + page - 1) / page * page, bytes.end / page * page};
}

std::vector<Span> shared_memory() {
  std::vector<Span> shared;
  std::ifstream maps("/proc/self/maps");
  Span span;
  char dash = 0;
  for (std::string modes; maps >> std::hex >> span.begin >> dash >> span.end >> modes;
       maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (modes.ends_with('s')) shared.push_back(span);
  }
  return shared;
}

bool watch_pages(const Span& pages) {
  const uffdio_range range{pages.begin, pages.end - pages.begin};
  uffdio_register watch{range, UFFDIO_REGISTER_MODE_WP, 0};
  uffdio_writeprotect protect{range, UFFDIO_WRITEPROTECT_MODE_WP};
  const int faults = Descriptors::get().faults;
  return ioctl(faults, UFFDIO_REGISTER, &watch) == 0 &&
         ioctl(faults, UFFDIO_WRITEPROTECT, &protect) == 0;
}

bool pages_are_untouched(const Span& pages) {
  std::array<uint64_t, 3> first_written{};
  Scan scan{.flags = kFailUnlessWatched,
            .start = pages.begin,
            .end = pages.end,
            .vec = reinterpret_cast<uintptr_t>(first_written.data()),
            .vec_len = 1,
            .max_pages = 1,
            .category_mask = kPageIsWritten,
            .return_mask = kPageIsWritten};
  return ioctl(Descriptors::get().pagemap, kPagemapScan, &scan) == 0;
}

}  // namespace anyshape::python
