#include "ir/compose/fourier.h"

#include <cmath>
#include <complex>
#include <numbers>

#include "base/error.h"
#include "ir/compose/padding.h"
#include "ir/compose/term.h"
#include "ir/ops/fft.h"

namespace anyshape {
namespace {

using sym::Int;

/// Below this, a float32 matmul outruns the transform in float64, and its basis is a few MB at
/// most.
constexpr int64_t kShortestWithoutBasis = 1024;
/// Squares of positions have to fit int64.
constexpr int64_t kLongest = int64_t{1} << 30;

int64_t last_axis(const Value* x) { return x->rank() - 1; }

template <class Change>
Signal each_part(const Signal& x, const Change& change) {
  return {change(x.real), x.imaginary != nullptr ? change(x.imaginary) : nullptr};
}

Signal with_length(Builder& b, const Signal& x, const Int& length) {
  return each_part(x, [&](Value* part) {
    Value* padded = pad(b, part, last_axis(part), 0, length - part->dim(-1), PadMode::constant,
                        b.scalar(0, part->dtype()));
    return b.slice(padded, last_axis(part), 0, length);
  });
}

/// exp(-2 pi i k / n) for each k below n. Quarter turns are exact.
std::vector<std::complex<double>> roots_of_unity(int64_t n) {
  std::vector<std::complex<double>> roots;
  for (int64_t k = 0; k < n; ++k) {
    std::complex<double> root = std::polar(
        1.0, -std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n));
    for (int64_t turn = 0; turn < 4 * k / n; ++turn) root = {root.imag(), -root.real()};
    roots.push_back(root);
  }
  return roots;
}

/// Row j is the spectrum of a signal that is `unit` at j and 0 elsewhere.
Tensor make_basis(int64_t length, int64_t bins, std::complex<double> unit) {
  const std::vector<std::complex<double>> roots = roots_of_unity(length);
  Tensor basis(DType::f32, {length, 2 * bins});
  auto* element = basis.data<std::complex<float>>();
  for (int64_t j = 0; j < length; ++j) {
    for (int64_t k = 0; k < bins; ++k) *element++ = unit * roots[j * k % length];
  }
  return basis;
}

Value* by_basis(Builder& b, const Signal& x, int64_t length, int64_t bins) {
  const auto spectrum = [&](Value* part, std::complex<double> unit) {
    return b.matmul(part, b.constant(make_basis(length, bins, unit)));
  };
  Value* sum = spectrum(x.real, 1);
  if (x.imaginary != nullptr) sum = b.apply(Fn::add, {sum, spectrum(x.imaginary, {0, 1})});
  return b.reinterpret(sum, concatenated(axes(sum->shape(), 0, last_axis(sum)), {bins, 2}));
}

Signal conjugate(Builder& b, const Signal& x) {
  return {x.real, x.imaginary != nullptr ? b.apply(Fn::neg, {x.imaginary}) : nullptr};
}

/// `y` has both parts.
Signal multiply(Builder& b, const Signal& x, const Signal& y) {
  const Term p(b, x.real);
  const Term r(b, y.real);
  const Term s(b, y.imaginary);
  if (x.imaginary == nullptr) return {(p * r).value(), (p * s).value()};
  const Term q(b, x.imaginary);
  return {(p * r - q * s).value(), (p * s + q * r).value()};
}

/// The first `bins` frequencies of x, padded to `points`, which is a power of two.
Signal fft(Builder& b, const Signal& x, const Int& points, const Int& bins) {
  const int64_t axis = last_axis(x.real);
  const auto zeros = [&](const Int& count) {
    return b.filled(with_dim(x.real->shape(), axis, count), 0, DType::f64);
  };
  const Int length = x.real->dim(axis);
  Value* gap = zeros(points - length);
  Value* rows = b.add(
      Fft(),
      {b.concat({x.real, gap, x.imaginary != nullptr ? x.imaginary : zeros(length), gap}, axis)});
  return {b.slice(rows, axis, 0, bins), b.slice(rows, axis, points, bins)};
}

Int power_of_two_from(Builder& b, const Int& least) {
  Int power = 1;
  for (int64_t below = 1; below <= kLongest; below *= 2)
    power = power + select(least > below, below, 0);
  return b.shorten(power);
}

/// exp(-pi i k^2 / length). Whole turns are taken out in integers, where nothing is lost.
Signal chirp(Builder& b, const Term& k, const Int& length) {
  const Term angle = (k * k)(Fn::mod, Term(b, b.size(2 * length))).to(DType::f64) *
                     -std::numbers::pi / Term(b, b.size(length, DType::f64));
  return {angle(Fn::cos).value(), angle(Fn::sin).value()};
}

/// Bluestein's method. As jk = (j^2 + k^2 - (k - j)^2) / 2, a transform is a convolution with a
/// chirp, and that may be padded to a power of two.
Signal by_chirps(Builder& b, const Signal& x, const Int& length, const Int& bins) {
  const Int points = power_of_two_from(b, 2 * length - 1);
  const Term place(b, b.iota(points));
  const Term distance = place(Fn::min, Term(b, b.size(points)) - place);
  const Signal filter = fft(b, conjugate(b, chirp(b, distance, length)), points, points);
  const Signal spread = multiply(b, x, chirp(b, Term(b, b.iota(length)), length));
  const Signal product = multiply(b, fft(b, spread, points, points), filter);
  const Signal convolved = conjugate(b, fft(b, conjugate(b, product), points, bins));
  const Signal weights = each_part(chirp(b, Term(b, b.iota(bins)), length), [&](Value* part) {
    return b.apply(Fn::div, {part, b.size(points, DType::f64)});
  });
  return multiply(b, convolved, weights);
}

Value* by_fft(Builder& b, Signal x, const Int& length, const Int& bins) {
  const bool is_real = x.imaginary == nullptr;
  x = each_part(x, [&](Value* part) { return b.cast(part, DType::f64); });
  x = same(power_of_two_from(b, length), length) ? fft(b, x, length, bins)
                                                 : by_chirps(b, x, length, bins);
  if (is_real) {
    // Rounding must not give a sign to these zeros, or a phase would jump between pi and -pi.
    const Term is_own_mirror =
        (2 * Term(b, b.iota(bins)))(Fn::mod, Term(b, b.size(length)))(Fn::equal, 0);
    x.imaginary = where(is_own_mirror, 0, Term(b, x.imaginary)).value();
  }
  const int64_t parts = x.real->rank();
  return b.concat({b.unsqueeze(x.real, {parts}), b.unsqueeze(x.imaginary, {parts})}, parts);
}

void require_length(Builder& b, const Int& length) {
  b.require(length >= 1 && length <= kLongest, "cannot make a transform of {} points", {length});
}

}  // namespace

Value* fourier(Builder& b, Signal x, const Int& length, const Int& bins) {
  if (!is_float(x.real->dtype())) fail("It needs floats, but got {}.", name(x.real->dtype()));
  require_length(b, length);
  x = with_length(b, each_part(x, [&](Value* part) { return b.widen(part); }), length);
  const Shape sizes = simplify(b.facts(), {length, bins});
  const auto fixed = fixed_dims(sizes);
  return fixed && (*fixed)[0] < kShortestWithoutBasis && x.real->dtype() == DType::f32
             ? by_basis(b, x, (*fixed)[0], (*fixed)[1])
             : by_fft(b, x, sizes[0], sizes[1]);
}

Value* inverse_fourier(Builder& b, Signal x, const Int& length) {
  // It is the conjugate of the conjugate's transform, over the length.
  const Term y(b, fourier(b, conjugate(b, x), length, length));
  return (y / Term(b, b.sizes({length, -length})).to(y->dtype())).value();
}

Value* inverse_real_fourier(Builder& b, Signal x, const Int& length) {
  require_length(b, length);
  const Int bins = floor_div(length, 2) + 1;
  // A frequency that stands for its mirror image as well counts twice.
  const Term has_mirror = (2 * Term(b, b.iota(bins)))(Fn::mod, Term(b, b.size(length))) > 0;
  x = each_part(with_length(b, x, bins), [&](Value* part) {
    const Term wide(b, b.widen(part));
    return where(has_mirror, 2 * wide, wide).value();
  });
  Value* y = inverse_fourier(b, x, length);
  return b.slice(y, last_axis(y), 0, 1);
}

}  // namespace anyshape
