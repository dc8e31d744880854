#include "runtime/difference.h"

#include <cmath>

#include "base/scalar.h"

namespace anyshape {

Difference& Difference::add(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) error_ = HUGE_VAL;
  const DType dtype = expected.dtype();
  const auto read = [&](const Tensor& x, int64_t i) {
    return dtype == DType::f32 ? x.data<float>()[i] : read_element<double>(x, i);
  };
  const bool has_floats = is_float(dtype);
  for (int64_t i = 0; i < expected.element_count() && error_ != HUGE_VAL; ++i) {
    if (!has_floats) {
      if (read_element<int64_t>(actual, i) != read_element<int64_t>(expected, i)) error_ = HUGE_VAL;
      continue;
    }
    const double a = read(actual, i);
    const double b = read(expected, i);
    if (std::isfinite(a) && std::isfinite(b)) {
      error_ += (a - b) * (a - b);
      norm_ += b * b;
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      error_ = HUGE_VAL;
    }
  }
  return *this;
}

double Difference::relative_error() const { return error_ == 0 ? 0 : std::sqrt(error_ / norm_); }

}  // namespace anyshape
