#include "ir/ops/narrow_matmul.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "base/memory.h"
#include "base/scalar.h"
#include "base/text.h"
#include "ir/ops/matmul.h"

namespace anyshape {
namespace {

constexpr int64_t kWidth = Linear::kPanelWidth;
constexpr std::array<PackingInfo, 7> kPackings{{
    {Packing::f16, "f16", DType::f16, 1, 32, 1, 0},
    {Packing::bf16, "bf16", DType::bf16, 2, 64, 1, 0},
    {Packing::blocks, "blocks", DType::u8, 8, 64, 1, 128},
    {Packing::int16, "int16", DType::i16, 2, 64, 2, 0},
    {Packing::int8, "int8", DType::i8, 4, 64, 4, 0},
    {Packing::int4, "int4", DType::u8, 32, 256, 4, 32},
    {Packing::integer_blocks, "integer_blocks", DType::u8, 8, 64, 4, 128},
}};

double weight_at(const NarrowLinear& op, const Call& call, int64_t k, int64_t column) {
  const PackingInfo& packing = op.packing();
  const Tensor& panels = call.inputs[1];
  const int64_t lane = column % kWidth;
  const int64_t within = k % packing.group_depth;
  const int64_t group = column / kWidth * panels.shape()[1] +
                        k / packing.group_depth * packing.group_bytes / size_of(packing.dtype);
  if (op.block == 0)
    return read_element<double>(panels, group + lane * packing.group_depth + within);

  const Tensor& parameters = call.inputs[2];
  const int64_t first = column / kWidth * parameters.shape()[1] + k / op.block * 2 * kWidth + lane;
  const uint8_t* bytes = panels.data<uint8_t>() + group + 4 * lane;
  const int code = packing.packing == Packing::blocks
                       ? bytes[within / 2] >> (within % 2 * 4) & 15
                       : bytes[within / 8 * 4 * kWidth + within % 4] >> (within % 8 / 4 * 4) & 15;
  if (packing.packing != Packing::int4)
    return code * read_element<double>(parameters, first) +
           read_element<double>(parameters, first + kWidth);
  return static_cast<int8_t>(code * parameters.data<uint8_t>()[first] +
                             parameters.data<uint8_t>()[first + kWidth]);
}

/// What the elements of the left side stand for, row after row.
std::vector<double> read_left(const NarrowLinear& op, const Tensor& left) {
  std::vector<double> values;
  if (op.packing().packing == Packing::integer_blocks) {
    for (int64_t word = 0; word < left.element_count(); word += op.block / 4 + 2) {
      const float* block = left.data<float>() + word;
      for (int64_t k = 0; k < op.block; ++k)
        values.push_back(reinterpret_cast<const int8_t*>(block)[k] *
                         static_cast<double>(block[op.block / 4]));
    }
    return values;
  }
  const int64_t words = op.packing().word_depth;
  const Tensor codes =
      Tensor::borrow(words == 1 ? DType::f32 : (words == 2 ? DType::i16 : DType::u8),
                     {left.byte_count() * words / 4}, left.data());
  for (int64_t i = 0; i < codes.element_count(); ++i)
    values.push_back(read_element<double>(codes, i));
  return values;
}

}  // namespace

const PackingInfo& info(Packing packing) { return kPackings[static_cast<size_t>(packing)]; }

const PackingInfo& NarrowLinear::packing() const {
  const auto* found = std::ranges::find(kPackings, format, &PackingInfo::name);
  if (found == kPackings.end()) fail("There is no format {}.", quote(format));
  return *found;
}

sym::Int NarrowLinear::depth(const Type& left) const {
  if (packing().packing == Packing::integer_blocks)
    return floor_div(left.shape.back(), block / 4 + 2) * block;
  return left.shape.back() * (left.dtype == DType::f32 ? packing().word_depth : 1);
}

std::vector<Type> NarrowLinear::infer(const Operands& operands) const {
  const PackingInfo& form = packing();
  operands.expect_count(form.parameter_bytes > 0 ? 3 : 2);
  const Type& left = operands[0];
  operands.expect(
      left.shape.size() >= 2 && columns >= 0 && operands[1].dtype == form.dtype &&
          (left.dtype == DType::f32 || (left.dtype == DType::u8 && form.packing == Packing::int8)),
      "takes matrices of the types that its format has");
  operands.expect(block >= 0, "has a negative block");
  const sym::Int panels = sym::ceil_div(columns, kWidth);
  const sym::Int groups = ceil_div(depth(left), form.group_depth);
  operands.expect_equal(operands[1].shape,
                        {panels, groups * (form.group_bytes / size_of(form.dtype))});
  if (form.packing == Packing::int4) {
    operands.expect(block == form.group_depth && operands[2].dtype == DType::u8,
                    "takes bytes for blocks of 32");
  } else if (form.parameter_bytes > 0) {
    operands.expect(block >= form.group_depth && std::has_single_bit<uint64_t>(block) &&
                        operands[2].dtype == DType::f32,
                    "takes float32 for blocks that are a power of two");
    if (form.packing == Packing::integer_blocks)
      operands.expect(mod(left.shape.back(), block / 4 + 2).is(0), "takes whole blocks");
  } else {
    operands.expect(block == 0, "has no blocks in this format");
  }
  if (block > 0)
    operands.expect_equal(operands[2].shape, {panels, ceil_div(depth(left), block) * 2 * kWidth});
  const bool is_exact = form.packing == Packing::int8 || form.packing == Packing::int4;
  return {{is_exact ? DType::i32 : DType::f32,
           with_dim(left.shape, std::ssize(left.shape) - 1, columns)}};
}

std::vector<Tensor> NarrowLinear::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  const Tensor& left = call.inputs[0];
  const int64_t count = call.value(depth({left.dtype(), to_shape(left.shape())}));
  const std::vector<double> factors = read_left(*this, left);
  std::vector<double> weights(count);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t k = 0; k < count; ++k) weights[k] = weight_at(*this, call, k, column);
    for (int64_t row = 0; row * columns < result.element_count(); ++row) {
      double total = 0;
      for (int64_t k = 0; k < count; ++k) total += factors[row * count + k] * weights[k];
      write_element(result, row * columns + column, total);
    }
  }
  return {result};
}

}  // namespace anyshape
