#include "ir/ops/rows.h"

#include "base/scalar.h"
#include "base/strided.h"

namespace anyshape {
namespace {

template <class T>
T fold_as(Fn fn, const T* x, int64_t count, int64_t stride) {
  using Plain = decltype(unpack(T()));
  if (fn == Fn::add || fn == Fn::mul) {
    Total<T> total = fn == Fn::add ? 0 : 1;
    for (int64_t i = 0; i < count; ++i) {
      const auto element = convert<Total<T>>(x[i * stride]);
      total = fn == Fn::add ? total + element : total * element;
    }
    return convert<T>(total);
  }
  using Limits = std::numeric_limits<Plain>;
  Plain best = fn == Fn::min ? Limits::max() : Limits::lowest();
  if constexpr (kIsFloat<T>) best = std::copysign(Limits::infinity(), best);
  for (int64_t i = 0; i < count; ++i) {
    const Plain element = unpack(x[i * stride]);
    if (std::isnan(element) || (fn == Fn::min ? element < best : element > best)) best = element;
  }
  return convert<T>(best);
}

/// Calls `visit(read, write)`, which access a row of floats as doubles.
template <class Visit>
void with_float_row(DType dtype, std::byte* result, const std::byte* x, Visit visit) {
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (kIsFloat<T>) {
      visit([&](int64_t i) { return convert<double>(reinterpret_cast<const T*>(x)[i]); },
            [&](int64_t i, double value) { reinterpret_cast<T*>(result)[i] = convert<T>(value); });
    }
  });
}

}  // namespace

void Reduce::fold(DType dtype, std::byte* result, const std::byte* x, int64_t count,
                  int64_t stride) const {
  visit_dtype(dtype, [&]<class T>(T) {
    *reinterpret_cast<T*>(result) = fold_as(fn, reinterpret_cast<const T*>(x), count, stride);
  });
}

std::vector<Type> Reduce::infer(const Operands& operands) const {
  operands.expect_count(1);
  operands.expect_axis(axis);
  operands.expect(fn == Fn::add || fn == Fn::mul || fn == Fn::min || fn == Fn::max,
                  "works with add, mul, min or max");
  operands.expect(info(fn).loop(operands[0].dtype) != nullptr, "takes other element types");
  return {{operands[0].dtype, with_dim(operands[0].shape, axis, 1)}};
}

std::vector<Tensor> Reduce::evaluate(const Call& call) const {
  const Tensor& x = call.inputs[0];
  Tensor result = call.allocate();
  const std::vector<int64_t> strides = dense_strides(x.shape());
  const int64_t size = size_of(x.dtype());
  for (int64_t flat = 0; flat < result.element_count(); ++flat) {
    const std::byte* first = x.data() + strided_offset(result.shape(), strides, flat) * size;
    fold(x.dtype(), result.data() + flat * size, first, x.shape()[axis], strides[axis]);
  }
  return {result};
}

std::vector<Type> RowOp::infer(const Operands& operands) const {
  operands.expect_count(1);
  operands.expect(takes(operands[0].dtype) && !operands[0].shape.empty(),
                  "takes rows of other types");
  return {operands[0]};
}

std::vector<Tensor> RowOp::evaluate(const Call& call) const {
  const Tensor& x = call.inputs[0];
  Tensor result = call.allocate();
  const int64_t count = x.shape().back();
  for (int64_t at = 0; at < x.byte_count(); at += count * size_of(x.dtype())) {
    map_row(x.dtype(), result.data() + at, x.data() + at, count);
  }
  return {result};
}

void Softmax::map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const {
  with_float_row(dtype, result, x, [&](auto read, auto write) {
    double largest = -HUGE_VAL;
    for (int64_t i = 0; i < count; ++i) largest = std::max(largest, read(i));
    double total = 0;
    for (int64_t i = 0; i < count; ++i) total += std::exp(read(i) - largest);
    const bool zeroed = nan_to_zero && std::isnan(total);
    for (int64_t i = 0; i < count; ++i) write(i, zeroed ? 0 : std::exp(read(i) - largest) / total);
  });
}

void Normalize::map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const {
  with_float_row(dtype, result, x, [&](auto read, auto write) {
    double mean = 0;
    for (int64_t i = 0; centered && i < count; ++i) mean += read(i);
    mean /= static_cast<double>(count);
    double squares = 0;
    for (int64_t i = 0; i < count; ++i) squares += (read(i) - mean) * (read(i) - mean);
    const double spread = std::sqrt(squares / static_cast<double>(count) + epsilon);
    for (int64_t i = 0; i < count; ++i) write(i, (read(i) - mean) / spread);
  });
}

void CumulativeSum::map_row(DType dtype, std::byte* result, const std::byte* x,
                            int64_t count) const {
  visit_dtype(dtype, [&]<class T>(T) {
    Total<T> total = 0;
    for (int64_t i = 0; i < count; ++i) {
      total += convert<Total<T>>(reinterpret_cast<const T*>(x)[i]);
      reinterpret_cast<T*>(result)[i] = convert<T>(total);
    }
  });
}

}  // namespace anyshape
