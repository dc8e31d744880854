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
constexpr std::array<PackingInfo, 6> kPackings{{
    {Packing::f16, "f16", DType::f16, 1, 32, 1, 0},
    {Packing::bf16, "bf16", DType::bf16, 2, 64, 1, 0},
    {Packing::blocks, "blocks", DType::u8, 8, 64, 1, 128},
    {Packing::int16, "int16", DType::i16, 2, 64, 2, 0},
    {Packing::int8, "int8", DType::i8, 4, 64, 4, 0},
    {Packing::int4, "int4", DType::u8, 32, 256, 4, 32},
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
  if (packing.packing == Packing::blocks) {
    const int code = bytes[within / 2] >> (within % 2 * 4) & 15;
    return code * read_element<double>(parameters, first) +
           read_element<double>(parameters, first + kWidth);
  }
  const int code = bytes[within / 8 * 4 * kWidth + within % 4] >> (within % 8 / 4 * 4) & 15;
  return static_cast<int8_t>(code * parameters.data<uint8_t>()[first] +
                             parameters.data<uint8_t>()[first + kWidth]);
}

}  // namespace

const PackingInfo& info(Packing packing) { return kPackings[static_cast<size_t>(packing)]; }

const PackingInfo& NarrowLinear::packing() const {
  const auto* found = std::ranges::find(kPackings, format, &PackingInfo::name);
  if (found == kPackings.end()) fail("There is no format {}.", quote(format));
  return *found;
}

sym::Int NarrowLinear::depth(const Type& left) const {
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
  const sym::Int panels = sym::ceil_div(columns, kWidth);
  const sym::Int groups = ceil_div(depth(left), form.group_depth);
  operands.expect_equal(operands[1].shape,
                        {panels, groups * (form.group_bytes / size_of(form.dtype))});
  if (form.packing == Packing::int4) {
    operands.expect(block == form.group_depth && operands[2].dtype == DType::u8,
                    "takes bytes for blocks of 32");
  } else if (form.packing == Packing::blocks) {
    operands.expect(block >= form.group_depth && std::has_single_bit<uint64_t>(block) &&
                        operands[2].dtype == DType::f32,
                    "takes float32 for blocks that are a power of two");
  } else {
    operands.expect(block == 0, "has no blocks in this format");
  }
  if (block > 0)
    operands.expect_equal(operands[2].shape, {panels, ceil_div(depth(left), block) * 2 * kWidth});
  return {{form.word_depth == 4 ? DType::i32 : DType::f32,
           with_dim(left.shape, std::ssize(left.shape) - 1, columns)}};
}

std::vector<Tensor> NarrowLinear::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  const Tensor& left = call.inputs[0];
  const int64_t count = call.value(depth({left.dtype(), to_shape(left.shape())}));
  const int64_t words = packing().word_depth;
  const Tensor codes =
      Tensor::borrow(words == 1 ? DType::f32 : (words == 2 ? DType::i16 : DType::u8),
                     {left.byte_count() * words / 4}, left.data());
  std::vector<double> factors(codes.element_count());
  for (size_t i = 0; i < factors.size(); ++i) factors[i] = read_element<double>(codes, i);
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
