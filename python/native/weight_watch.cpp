#include "weight_watch.h"

#include <algorithm>
#include <array>

#include <span>
#include "base/error.h"
#include "base/hash.h"
#include "base/strided.h"
#include "dlpack.h"

namespace anyshape::python {
namespace {

namespace nb = nanobind;

uint64_t hash_span(const Span& span) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return hash_bytes({reinterpret_cast<const char*>(span.begin), span.end - span.begin});
}

uint64_t hash_words(std::span<const uint64_t> words) {
  return hash_bytes({reinterpret_cast<const char*>(words.data()), words.size_bytes()});
}

/// From the first element to the last, with the gaps that strides leave.
Span bytes_of(const ForeignView& view) {
  const auto data = reinterpret_cast<uintptr_t>(view.data);
  const int64_t size = size_of(view.dtype);
  const int64_t count = count_between(view.shape, 0, std::ssize(view.shape));
  if (view.strides.empty() || count == 0) return {data, data + count * size};
  const auto [least, greatest] = strided_extent(view.shape, view.strides);
  return {data + least * size, data + (greatest + 1) * size};
}

/// A tensor that was made in inference mode has no count.
uint64_t version_of(nb::handle tensor) {
  static PyObject* const attribute = PyUnicode_InternFromString("_version");
  return nb::cast<uint64_t>(nb::getattr(tensor, nb::handle(attribute), nb::int_(0)));
}

}  // namespace

std::list<WeightWatch*>& WeightWatch::all() {
  // Never destroyed, because Python's objects may outlive static ones.
  static auto* const watches = new std::list<WeightWatch*>;
  return *watches;
}

WeightWatch::WeightWatch(const nb::tuple& tensors, bool trusts_versions)
    : trusts_versions_(trusts_versions), weights_(tensors.size()) {
  SharedMemory shared;
  for (size_t i = 0; i < weights_.size(); ++i)
    weights_[i].first_hash = hash(tensors[i], weights_[i], shared);
  all().push_back(this);
}

WeightWatch::~WeightWatch() { all().remove(this); }

bool WeightWatch::watch(const Span& pages, SharedMemory& shared) {
  if (pages_are_untouched(pages)) return true;
  // Others that watch these pages are about to lose the kernel's note of a write.
  for (WeightWatch* other : all()) {
    for (Weight& weight : other->weights_) weight.is_watched &= !weight.bytes.overlaps(pages);
  }
  if (!shared) shared = shared_memory();
  return std::ranges::none_of(*shared, [&](const Span& span) { return span.overlaps(pages); }) &&
         watch_pages(pages);
}

uint64_t WeightWatch::hash(nb::handle tensor, Weight& weight, SharedMemory& shared) const {
  const ForeignView view = view_foreign(tensor, "weight").value();
  const Span bytes = bytes_of(view);
  // The count also covers a device that writes to pinned memory, past the page tables.
  const uint64_t version = version_of(tensor);
  const bool is_same = bytes == weight.bytes && version == weight.version;
  if (is_same && trusts_versions_ && view.strides == weight.strides) return weight.hash;

  Span pages = whole_pages(bytes);
  // Asking the kernel takes as long as hashing about this much.
  constexpr uintptr_t kLeastWatched = 16 << 10;
  if (pages.end < pages.begin + kLeastWatched) pages = {bytes.end, bytes.end};
  if (!is_same) weight.can_watch = !trusts_versions_ && !pages.empty();
  if (!is_same || !weight.is_watched || !pages_are_untouched(pages)) {
    // Watching comes first, so that a write during the hashing shows next time.
    weight.is_watched = weight.can_watch = weight.can_watch && watch(pages, shared);
    weight.pages_hash = hash_span(pages);
  }
  weight.bytes = bytes;
  weight.strides = view.strides;
  weight.version = version;
  const std::array parts{
      hash_span({bytes.begin, pages.begin}), weight.pages_hash, hash_span({pages.end, bytes.end}),
      hash_words({reinterpret_cast<const uint64_t*>(view.strides.data()), view.strides.size()})};
  return weight.hash = hash_words(parts);
}

std::vector<size_t> WeightWatch::changed(const nb::tuple& tensors) {
  ANYSHAPE_ASSERT(tensors.size() == weights_.size());
  SharedMemory shared;
  std::vector<size_t> positions;
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (hash(tensors[i], weights_[i], shared) != weights_[i].first_hash) positions.push_back(i);
  }
  return positions;
}

}  // namespace anyshape::python
