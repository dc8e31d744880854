#include "ir/ops/rows.h"

#include "base/scalar.h"
#include "base/strided.h"

namespace anyshape {
namespace {

bool can_fold(Fn fn, DType dtype) {
  return (fn == Fn::add || fn == Fn::mul || fn == Fn::min || fn == Fn::max) &&
         info(fn).loop(dtype) != nullptr;
}

/// Folds the elements, and calls `each(i, total)` after each.
template <class T, class Each>
T fold_as(Fn fn, const T* x, int64_t count, int64_t stride, Each each) {
  const auto run = [&](auto total, auto combine) {
    for (int64_t i = 0; i < count; ++i) {
      total = combine(total, x[i * stride]);
      each(i, total);
    }
    return convert<T>(total);
  };
  if (fn == Fn::add)
    return run(Total<T>{0}, [](Total<T> total, T next) { return total + convert<Total<T>>(next); });
  if (fn == Fn::mul)
    return run(Total<T>{1}, [](Total<T> total, T next) { return total * convert<Total<T>>(next); });
  using Plain = decltype(unpack(T()));
  using Limits = std::numeric_limits<Plain>;
  Plain identity = fn == Fn::min ? Limits::max() : Limits::lowest();
  if constexpr (kIsFloat<T>) identity = std::copysign(Limits::infinity(), identity);
  return run(identity, [fn](Plain best, T next) {
    const Plain element = unpack(next);
    return std::isnan(element) || (fn == Fn::min ? element < best : element > best) ? element
                                                                                    : best;
  });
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
    *reinterpret_cast<T*>(result) =
        fold_as(fn, reinterpret_cast<const T*>(x), count, stride, [](int64_t, auto) {});
  });
}

std::vector<Type> Reduce::infer(const Operands& operands) const {
  operands.expect_count(1);
  operands.expect_axis(axis);
  operands.expect(can_fold(fn, operands[0].dtype), "works with add, mul, min or max of numbers");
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
    bool is_masked = masked_to_zero;
    for (int64_t i = 0; is_masked && i < count; ++i) is_masked = read(i) == -HUGE_VAL;
    const bool zeroed = is_masked || (nan_to_zero && std::isnan(total));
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

bool Scan::takes(DType dtype) const { return can_fold(fn, dtype); }

void Scan::map_row(DType dtype, std::byte* result, const std::byte* x, int64_t count) const {
  visit_dtype(dtype, [&]<class T>(T) {
    fold_as(fn, reinterpret_cast<const T*>(x), count, 1,
            [&](int64_t i, auto total) { reinterpret_cast<T*>(result)[i] = convert<T>(total); });
  });
}

}  // namespace anyshape
