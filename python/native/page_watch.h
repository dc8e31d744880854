// Asks Linux, from 6.7 on, which pages of this process have been written to.
#pragma once

#include <cstdint>
#include <vector>

namespace anyshape::python {

/// The addresses [begin, end).
struct Span {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool empty() const { return begin >= end; }
  bool overlaps(const Span& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Span&) const = default;
};

/// The whole pages inside.
Span whole_pages(const Span& bytes);

/// The memory that other processes can write to, unseen by this one's page tables.
std::vector<Span> shared_memory();

/// Has the kernel note the next write to each page, at the cost of one minor fault. This clears
/// what it had noted, for every reader. False if it cannot, as under many containers' rules.
bool watch_pages(const Span& pages);

/// Whether all of the pages are watched, and none was written to since.
bool pages_are_untouched(const Span& pages);

}  // namespace anyshape::python
