#include "quantize/narrow_layer.h"

#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "ir/compose/term.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "quantize/smoothing.h"

namespace anyshape {
namespace {

constexpr int64_t kWidth = Linear::kPanelWidth;

Packing packing_of(Precision precision) {
  constexpr std::array kPackings{Packing::f16, Packing::bf16, Packing::int16, Packing::int8,
                                 Packing::int4};
  return kPackings.at(static_cast<size_t>(precision) - 1);
}

/// With a scale for each window, an element is rounded once for each window that it is in.
bool suits_fixed_scale(const Layer& layer, const InputRange& range) {
  constexpr int64_t kMostTaps = 64;
  constexpr float kLeastReach = 0x1p-60F;
  const int64_t channels = std::ssize(range.most);
  const float reach = std::max(std::ranges::max(range.most), -std::ranges::min(range.least));
  return layer.windowed() != nullptr && channels % 4 == 0 &&
         layer.weights.depth / channels <= kMostTaps && reach > kLeastReach &&
         reach < 1 / kLeastReach;
}

/// Undoes a rotation of the weights, which is the same as one of the inputs.
Value* rotate(Builder& b, Value* x) {
  constexpr int64_t kSize = QuantizeRows::kRotated;
  std::vector<float> matrix(kSize * kSize);
  for (int64_t i = 0; i < kSize; ++i) matrix[i * kSize + i] = 1;
  rotate_rows(matrix, kSize);
  const Tensor panels =
      Linear::packed(reinterpret_cast<std::byte*>(matrix.data()), kSize, kSize, kSize, 1);
  const Shape blocks =
      concatenated(with_dim(x->shape(), x->rank() - 1, floor_div(x->dim(-1), kSize)), {kSize});
  return b.reinterpret(b.add(Linear(kSize), {b.reinterpret(x, blocks), b.constant(panels)}),
                       x->shape());
}

}  // namespace

NarrowLayer::NarrowLayer(const Layer& layer, Precision precision, std::span<const Layer> sharers,
                         const InputRange* range, ConstantPool& pool)
    : depth_(layer.weights.depth),
      columns_(layer.weights.columns),
      packing_(packing_of(precision)) {
  std::vector<float> factors;
  if (precision == Precision::int8 && range != nullptr && suits_fixed_scale(layer, *range)) {
    coding_ = RowCoding::fixed;
    zero_ = std::ranges::min(range->least) < 0 ? 128 : 0;
    factors = find_fixed_factors(layer, *range, zero_ > 0 ? INT8_MAX : UINT8_MAX);
  } else if (is_integer(precision)) {
    coding_ = precision == Precision::int16 ? RowCoding::int16 : RowCoding::int8;
    zero_ = precision == Precision::int16 ? 0 : 128;
    factors = find_smoothing(sharers, range);
  }
  factors_ = pool.intern(Tensor::borrow(DType::f32, {std::ssize(factors)}, factors.data()).clone());
  for (size_t k = 0; coding_ && std::ssize(factors) < depth_; ++k)
    factors.push_back(float{factors[k]});
  packed_ =
      pack_weights(layer.weights, {packing_, factors, coding_ == RowCoding::int8, zero_}, pool);
}

Value* NarrowLayer::quantize(Builder& b, Value* x) const {
  return b.add(QuantizeRows(*coding_, has_fixed_scale() ? zero_ : 0), {x, b.constant(factors_)});
}

std::pair<Value*, Value*> NarrowLayer::quantize_windows(Builder& b, const Layer& layer) const {
  const View& windows = *layer.left()->operand(0)->made_by<View>();
  const int64_t rank = layer.left()->rank() - 1;
  const int64_t last = std::ssize(windows.shape) - 1;
  const Shape rows = axes(windows.shape, 0, rank);
  Value* codes = quantize(b, layer.windowed());
  const sym::Int words = codes->dim(-1) - 1;

  std::optional<Term> finite;
  const std::vector<Shape> taps = Formulas::positions(axes(windows.shape, rank, last)).value();
  for (const Shape& tap : taps) {
    const Shape at = concatenated(concatenated(index_range(0, rank), tap), {words});
    const Term scale(b, b.view(codes, rows, at_index(windows.index, at)));
    finite = finite ? *finite * scale : scale;
  }
  Value* patches = b.view(codes, with_dim(windows.shape, last, words), windows.index);
  return {b.reinterpret(patches, concatenated(rows, {depth_ / 4})),
          b.unsqueeze(finite->value(), {rank})};
}

Value* NarrowLayer::multiply(Builder& b, const Layer& layer) const {
  Value* left = layer.left();
  Value* row_scales = nullptr;
  if (has_fixed_scale()) {
    std::tie(left, row_scales) = quantize_windows(b, layer);
  } else if (coding_) {
    Value* codes = quantize(b, left);
    const int64_t last = codes->rank() - 1;
    left = b.slice(codes, last, 0, codes->dim(last) - 1);
    row_scales = b.slice(codes, last, left->dim(last), 1);
  }
  std::vector<Value*> operands{left, b.constant(packed_.panels)};
  if (packing_ == Packing::int4) operands.push_back(b.constant(packed_.parameters));
  const int64_t block = packing_ == Packing::int4 ? info(packing_).group_depth : 0;
  Term sums(b, b.add(NarrowLinear(packing_, columns_, block), operands));
  if (!coding_) return sums.value();
  if (zero_ != 0) sums = sums + Term(b, b.constant(packed_.offsets));
  return (sums.to(DType::f32) * Term(b, b.constant(packed_.scales)) * Term(b, row_scales)).value();
}

Value* NarrowLayer::look_up(Builder& b, Value* positions) const {
  const int64_t together = info(packing_).group_depth;
  const int64_t groups = packed_.panels.shape()[1] / kWidth / together;
  const Shape& rows = positions->shape();
  const int64_t rank = positions->rank();
  // The first code of a column, and from there its groups.
  Value* words = b.constant(packed_.panels.reshaped({packed_.panels.element_count()}));
  const int64_t starts =
      packed_.panels.element_count() - (groups - 1) * kWidth * together - together + 1;
  Value* table = b.view(words, {starts, groups, together},
                        {index_symbol(0) + index_symbol(1) * kWidth * together + index_symbol(2)});
  const Term column(b, positions);
  const Term start = column(Fn::div, kWidth) * static_cast<double>(packed_.panels.shape()[1]) +
                     column(Fn::mod, kWidth) * static_cast<double>(together);
  Value* codes = b.reinterpret(b.take(table, start.value(), 0, false),
                               concatenated(rows, {groups * together}));
  Term values = Term(b, codes).to(DType::f32);
  if (coding_ == RowCoding::int8) values = {b, rotate(b, values.value())};
  values = {b, b.slice(values.value(), rank, 0, depth_)};
  if (!coding_) return values.value();
  const Term scales(b,
                    b.unsqueeze(b.take(b.constant(packed_.scales), positions, 0, false), {rank}));
  return (values * scales * Term(b, b.constant(factors_))).value();
}

}  // namespace anyshape
