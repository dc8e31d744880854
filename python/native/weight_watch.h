#pragma once

#include <nanobind/nanobind.h>

#include <list>

#include <optional>
#include "page_watch.h"

namespace anyshape::python {

/// Finds the PyTorch tensors whose elements have changed, however they were written to.
///
/// PyTorch counts updates, but not those through `.data`, NumPy or another process. So the answer
/// comes from a hash of all elements, of which the part for untouched pages is remembered.
///
/// Every use needs the GIL.
class WeightWatch {
 public:
  /// With `trusts_versions`, a tensor that keeps its address and PyTorch's count is unchanged.
  WeightWatch(const nanobind::tuple& tensors, bool trusts_versions);
  WeightWatch(const WeightWatch&) = delete;
  WeightWatch& operator=(const WeightWatch&) = delete;
  ~WeightWatch();

  /// The positions of those that differ from what the constructor got.
  std::vector<size_t> changed(const nanobind::tuple& tensors);

 private:
  struct Weight {
    uint64_t first_hash = 0;
    Span bytes = {};
    std::vector<int64_t> strides = {};
    uint64_t version = 0;
    uint64_t hash = 0;
    uint64_t pages_hash = 0;
    bool can_watch = false;
    bool is_watched = false;  // Whether the kernel has noted each write since `pages_hash`.
  };
  /// Read at most once for all tensors of a call.
  using SharedMemory = std::optional<std::vector<Span>>;

  static std::list<WeightWatch*>& all();
  static bool watch(const Span& pages, SharedMemory& shared);
  uint64_t hash(nanobind::handle tensor, Weight& weight, SharedMemory& shared) const;

  bool trusts_versions_;
  std::vector<Weight> weights_;
};

}  // namespace anyshape::python
