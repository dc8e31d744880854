#pragma once

#include "anyshape/tensor.h"

namespace anyshape {

/// The relative L2 error over some pairs of tensors. It is infinite if shapes, integers, NaNs or
/// infinities differ.
class Difference {
 public:
  Difference& add(const Tensor& actual, const Tensor& expected);
  double relative_error() const;

 private:
  double error_ = 0;
  double norm_ = 0;
};

}  // namespace anyshape
