#include "fingerprint.h"

#include <array>

#include "base/hash.h"

#include <cstring>
#include "base/strided.h"
#include "dlpack.h"

namespace anyshape::python {

namespace nb = nanobind;

uint64_t fingerprint(nb::handle tensor) {
  constexpr int64_t kSamples = 13;  // A prime, so that they fall in different columns.
  constexpr int64_t kLargestWhole = 4096;
  static PyObject* const attribute = PyUnicode_InternFromString("_version");
  const ForeignView view = view_foreign(tensor, "weight").value();
  const int64_t count = count_between(view.shape, 0, std::ssize(view.shape));
  const int64_t size = size_of(view.dtype);
  // A tensor that was made in inference mode has no count.
  std::array<uint64_t, 3 + kSamples> words{
      reinterpret_cast<uintptr_t>(view.data),
      nb::cast<uint64_t>(nb::getattr(tensor, nb::handle(attribute), nb::int_(0))),
      view.strides.empty() ? uint64_t{0} : view.strides[0] + 1};
  if (view.strides.empty() && count * size <= kLargestWhole) {
    words[3] =
        hash_bytes({reinterpret_cast<const char*>(view.data), static_cast<size_t>(count * size)});
  } else {
    for (int64_t i = 0; i < kSamples && count > 0; ++i) {
      const int64_t flat = (2 * i + 1) * count / (2 * kSamples);
      std::memcpy(
          &words[3 + i],
          view.data +
              (view.strides.empty() ? flat : strided_offset(view.shape, view.strides, flat)) * size,
          size);
    }
  }
  return hash_bytes({reinterpret_cast<const char*>(words.data()), sizeof(words)});
}

}  // namespace anyshape::python
