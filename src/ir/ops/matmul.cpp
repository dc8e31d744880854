#include "ir/ops/matmul.h"

#include "base/memory.h"
#include "base/scalar.h"
#include "ir/graph.h"
#include "ir/ops/narrow_matmul.h"

namespace anyshape {
namespace {

/// Fills each row of `result` from the same row of `a` and from `b_at(row, k, column)`.
template <class T, class B>
void multiply(const Tensor& result, const Tensor& a, B b_at) {
  const int64_t depth = a.shape().back();
  const int64_t columns = result.shape().back();
  for (int64_t row = 0; row * columns < result.element_count(); ++row) {
    std::vector<Total<T>> totals(columns);
    for (int64_t k = 0; k < depth; ++k) {
      const auto factor = convert<Total<T>>(a.data<T>()[row * depth + k]);
      for (int64_t j = 0; j < columns; ++j)
        totals[j] += factor * convert<Total<T>>(b_at(row, k, j));
    }
    for (int64_t j = 0; j < columns; ++j)
      result.data<T>()[row * columns + j] = convert<T>(totals[j]);
  }
}

}  // namespace

std::vector<Type> MatMul::infer(const Operands& operands) const {
  operands.expect_count(2);
  const Type& a = operands[0];
  const Type& b = operands[1];
  const int64_t rank = std::ssize(a.shape);
  operands.expect(a.dtype == b.dtype && a.dtype != DType::boolean, "takes numbers of one type");
  operands.expect(rank >= 2 && rank == std::ssize(b.shape), "takes matrices of one rank");
  operands.expect(!is_narrow(a.dtype), "takes wider element types");
  operands.expect_equal(concatenated(axes(a.shape, 0, rank - 2), {a.shape.back()}),
                        axes(b.shape, 0, rank - 1));
  return {{a.dtype, with_dim(a.shape, rank - 1, b.shape.back())}};
}

std::vector<Tensor> MatMul::evaluate(const Call& call) const {
  const Tensor& a = call.inputs[0];
  Tensor result = call.allocate();
  const int64_t rows = a.shape().end()[-2];
  const int64_t depth = a.shape().back();
  const int64_t columns = result.shape().back();
  visit_dtype(a.dtype(), [&]<class T>(T) {
    multiply<T>(result, a, [=, b = call.inputs[1].data<T>()](int64_t row, int64_t k, int64_t j) {
      return b[(row / rows * depth + k) * columns + j];
    });
  });
  return {result};
}

void Linear::pack(float* panels, const std::byte* matrix, int64_t depth, int64_t columns,
                  int64_t row_stride, int64_t column_stride) {
  constexpr int64_t kSize = sizeof(float);
  // Rows of the matrix are read a few at a time, so that neighbouring panels find them in the
  // cache.
  const int64_t band = column_stride == 1 ? 16 : depth;
  for (int64_t top = 0; top < depth; top += band) {
    for (int64_t first = 0; first < columns; first += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, columns - first);
      for (int64_t k = top; k < std::min(depth, top + band); ++k) {
        const std::byte* row = matrix + (k * row_stride + first * column_stride) * kSize;
        float* to = panels + first * depth + k * kPanelWidth;
        if (width == kPanelWidth && column_stride == 1) {
          std::memcpy(to, row, kPanelWidth * kSize);
          continue;
        }
        std::fill_n(to, kPanelWidth, 0.0F);
        for (int64_t j = 0; j < width; ++j)
          std::memcpy(to + j, row + j * column_stride * kSize, kSize);
      }
    }
  }
}

Tensor Linear::packed(const std::byte* matrix, int64_t depth, int64_t columns, int64_t row_stride,
                      int64_t column_stride) {
  Tensor panels(DType::f32, {ceil_div(columns, kPanelWidth), depth, kPanelWidth});
  pack(panels.data<float>(), matrix, depth, columns, row_stride, column_stride);
  return panels;
}

std::vector<Type> Linear::infer(const Operands& operands) const {
  if (operands.size() != 3) operands.expect_count(2);
  const Type& a = operands[0];
  operands.expect(a.dtype == DType::f32 && operands[1].dtype == DType::f32 && a.shape.size() >= 2 &&
                      columns >= 0,
                  "takes float32 matrices");
  operands.expect_equal(operands[1].shape,
                        {sym::ceil_div(columns, kPanelWidth), a.shape.back(), kPanelWidth});
  if (operands.size() == 3) {
    operands.expect(operands[2].dtype == DType::f32, "takes float32 matrices");
    operands.expect_equal(operands[2].shape, with_dim(operands[1].shape, 1, 4 * a.shape.back()));
  }
  return {{a.dtype, with_dim(a.shape, std::ssize(a.shape) - 1, columns)}};
}

std::vector<Tensor> Linear::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  const int64_t depth = call.inputs[0].shape().back();
  multiply<float>(result, call.inputs[0],
                  [=, b = call.inputs[1].data<float>()](int64_t, int64_t k, int64_t j) {
                    return b[(j / kPanelWidth * depth + k) * kPanelWidth + j % kPanelWidth];
                  });
  return {result};
}

bool is_matmul(const Node& node) {
  return node.as<MatMul>() != nullptr || node.as<Linear>() != nullptr ||
         node.as<NarrowLinear>() != nullptr;
}

sym::Int count_terms(const Node& matmul) {
  const auto* narrow = matmul.as<NarrowLinear>();
  const Value* left = matmul.input(0);
  return narrow != nullptr ? narrow->depth(left->type()) : left->dim(-1);
}

sym::Int count_operations(const Node& matmul) {
  return 2 * product(matmul.output()->shape()) * count_terms(matmul);
}

std::vector<const Node*> find_matmuls(const Graph& graph) {
  std::vector<const Node*> matmuls;
  for (const auto& node : graph.nodes()) {
    if (is_matmul(*node)) matmuls.push_back(node.get());
  }
  return matmuls;
}

}  // namespace anyshape
