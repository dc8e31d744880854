#pragma once

#include "ir/ops/rows.h"

namespace anyshape {

/// The discrete Fourier transform of each row of float64. A row holds the real parts and then the
/// imaginary parts of a power of two of numbers, which need no memory besides the result.
struct Fft final : RowOp {
  std::string_view name() const override { return "fft"; }
  bool takes(DType dtype) const override { return dtype == DType::f64; }
  void map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const override;
};

}  // namespace anyshape
