#include "ir/ops/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <cstring>
#include <numbers>

#include "base/error.h"

namespace anyshape {
namespace {

/// Swaps each element with the one whose position has the same bits in reverse.
void reverse_bit_order(double* values, int64_t count) {
  for (int64_t i = 1, mirror = 0; i < count; ++i) {
    int64_t bit = count / 2;
    for (; (mirror & bit) != 0; bit /= 2) mirror ^= bit;
    mirror |= bit;
    if (i < mirror) std::swap(values[i], values[mirror]);
  }
}

/// Joins each pair of neighbouring transforms of length `half` into one.
void join_halves(double* real, double* imaginary, int64_t count, int64_t half) {
  // Roots come from repeated products, in runs short enough that rounding cannot build up.
  constexpr int64_t kLongestRun = 32;
  const int64_t run = std::min(half, kLongestRun);
  const double angle = -std::numbers::pi / static_cast<double>(half);
  const std::complex<double> step = std::polar(1.0, angle);
  std::array<std::complex<double>, kLongestRun> roots;
  for (int64_t first = 0; first < half; first += run) {
    roots[0] = std::polar(1.0, angle * static_cast<double>(first));
    for (int64_t k = 1; k < run; ++k) roots[k] = roots[k - 1] * step;
    for (int64_t start = first; start < count; start += 2 * half) {
      for (int64_t k = 0; k < run; ++k) {
        const int64_t even = start + k;
        const int64_t odd = even + half;
        const double x = real[odd] * roots[k].real() - imaginary[odd] * roots[k].imag();
        const double y = real[odd] * roots[k].imag() + imaginary[odd] * roots[k].real();
        real[odd] = real[even] - x;
        imaginary[odd] = imaginary[even] - y;
        real[even] += x;
        imaginary[even] += y;
      }
    }
  }
}

}  // namespace

void Fft::map_row(DType /*dtype*/, std::byte* result, const std::byte* x, int64_t count) const {
  if (count < 2 || !std::has_single_bit(static_cast<uint64_t>(count)))
    fail("fft takes rows of twice a power of two, but got {} elements.", count);
  std::memmove(result, x, count * sizeof(double));
  const int64_t points = count / 2;
  auto* real = reinterpret_cast<double*>(result);
  double* imaginary = real + points;
  reverse_bit_order(real, points);
  reverse_bit_order(imaginary, points);
  for (int64_t half = 1; half < points; half *= 2) join_halves(real, imaginary, points, half);
}

}  // namespace anyshape
