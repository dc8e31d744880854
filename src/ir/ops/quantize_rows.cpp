#include "ir/ops/quantize_rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <bit>
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "ir/ops/narrow_matmul.h"

namespace anyshape {
namespace {

constexpr std::array<std::string_view, 4> kNames{"int16", "int8", "fixed", "blocks"};

/// The value that the code 1 stands for.
float find_scale(std::span<const float> row, RowCoding coding) {
  if (!std::ranges::all_of(row, [](float x) { return std::isfinite(x); })) return NAN;
  if (coding == RowCoding::fixed || coding == RowCoding::blocks) return 1;
  float largest = 0;
  for (const float x : row) largest = std::max(largest, std::fabs(x));
  if (largest < QuantizeRows::kNegligible) return 0;
  if (coding == RowCoding::int8) return largest / INT8_MAX;
  double scale = largest / INT16_MAX;
  for (size_t first = 0; first < row.size(); first += NarrowLinear::kInt16Block) {
    double squares = 0;
    for (size_t i = first; i < std::min<size_t>(row.size(), first + NarrowLinear::kInt16Block); ++i)
      squares += static_cast<double>(row[i]) * row[i];
    scale = std::max(scale, std::sqrt(squares) / QuantizeRows::kInt16Norm);
  }
  return static_cast<float>(scale);
}

void store_blocks(float* out, std::vector<float> x, int64_t length, int64_t block) {
  x.resize(round_up(length, block));
  for (size_t first = 0; first < x.size(); first += block, out += block / 4 + 2) {
    const float scale = out[block / 4] =
        find_scale(std::span(x).subspan(first, block), RowCoding::int8);
    float& sum = out[block / 4 + 1] = 0;
    for (int64_t i = 0; i < block; ++i) {
      const float code = scale > 0 ? std::nearbyint(x[first + i] * (1 / scale)) : 0;
      reinterpret_cast<int8_t*>(out)[i] = static_cast<int8_t>(code);
      sum += code;
    }
  }
}

}  // namespace

QuantizeRows::QuantizeRows(RowCoding coding, int64_t zero, int64_t block)
    : format(kNames[static_cast<size_t>(coding)]), zero(zero), block(block) {}

RowCoding QuantizeRows::coding() const {
  const auto* found = std::ranges::find(kNames, format);
  if (found == kNames.end()) fail("There is no format {}.", quote(format));
  return static_cast<RowCoding>(found - kNames.begin());
}

int64_t QuantizeRows::words(int64_t length) const {
  if (coding() == RowCoding::blocks) return ceil_div(length, block) * (block / 4 + 2);
  if (coding() == RowCoding::int8) return round_up(length, kRotated) / 4;
  return ceil_div(length, coding() == RowCoding::int16 ? 2 : 4);
}

std::vector<Type> QuantizeRows::infer(const Operands& operands) const {
  operands.expect_count(2);
  const Type& x = operands[0];
  operands.expect(x.dtype == DType::f32 && operands[1].dtype == DType::f32 && x.shape.size() >= 2 &&
                      x.shape.back().constant().value_or(0) > 0,
                  "takes float32 rows of a fixed length");
  operands.expect(zero >= 0 && zero <= (coding() == RowCoding::fixed ? UINT8_MAX : 0),
                  "has a wrong zero");
  operands.expect(coding() == RowCoding::blocks
                      ? block >= 16 && block <= 256 && std::has_single_bit<uint64_t>(block)
                      : block == 0,
                  "has a wrong block");
  operands.expect_equal(operands[1].shape, {x.shape.back()});
  return {{DType::f32,
           with_dim(x.shape, std::ssize(x.shape) - 1, words(*x.shape.back().constant()) + 1)}};
}

std::vector<Tensor> QuantizeRows::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  const RowCoding how = coding();
  const int64_t length = call.inputs[0].shape().back();
  const int64_t count = words(length);
  for (int64_t row = 0; row * length < call.inputs[0].element_count(); ++row) {
    std::vector<float> x(count * (how == RowCoding::int16 ? 2 : 4));
    for (int64_t i = 0; i < length; ++i)
      x[i] = call.inputs[0].data<float>()[row * length + i] * call.inputs[1].data<float>()[i];
    if (how == RowCoding::int8) rotate_rows(x, 1);
    float* out = result.data<float>() + row * (count + 1);
    const float scale = out[count] = find_scale(x, how);
    if (how == RowCoding::blocks) {
      store_blocks(out, x, length, block);
      continue;
    }
    for (size_t i = 0; i < x.size(); ++i) {
      const float code = scale > 0 ? std::nearbyint(x[i] * (1 / scale)) : 0;
      if (how == RowCoding::int16) {
        reinterpret_cast<int16_t*>(out)[i] = static_cast<int16_t>(code);
      } else {
        const auto shift = static_cast<float>(how == RowCoding::int8 ? 128 : zero);
        reinterpret_cast<uint8_t*>(out)[i] =
            static_cast<uint8_t>(std::clamp(code + shift, 0.0F, 255.0F));
      }
    }
  }
  return {result};
}

void rotate_rows(std::span<float> matrix, int64_t columns) {
  const int64_t block = QuantizeRows::kRotated * columns;
  for (float* x = matrix.data(); x != matrix.data() + matrix.size(); x += block) {
    for (int64_t half = columns; half < block; half *= 2) {
      for (int64_t first = 0; first < block; first += 2 * half) {
        for (int64_t i = first; i < first + half; ++i) {
          const float sum = x[i] + x[i + half];
          x[i + half] = x[i] - x[i + half];
          x[i] = sum;
        }
      }
    }
  }
}

}  // namespace anyshape
