#include "cpu/int16_product.h"

namespace anyshape::cpu {
namespace {

constexpr int64_t kFloatSize = sizeof(float);
constexpr int64_t kBlock = QuantizeRows::kRotated;

}  // namespace

sym::Int Int16Product::scratch_bytes(int64_t rows, const sym::Int& depth, const sym::Int& columns) {
  const sym::Int pitch = floor_div(depth, kBlock) * kBlock + kBlock;
  return (2 * rows * kMaxLanes + padded_bound(columns) + (2 + 2 * rows) * pitch) * kFloatSize;
}

Int16Product::Int16Product(const Simd& simd, float* panels, int64_t rows, int64_t depth,
                           int64_t columns, std::byte* scratch)
    : simd_(simd),
      panels_(panels),
      depth_(depth),

      pitch_(depth / kBlock * kBlock + kBlock),
      offsets_(reinterpret_cast<int64_t*>(scratch)),
      column_scales_(reinterpret_cast<float*>(scratch) + rows * kMaxLanes),
      row_scales_(column_scales_ + padded(columns)),
      ones_(row_scales_ + rows * kMaxLanes),
      row_(ones_ + pitch_),
      codes_(row_ + pitch_),
      spare_(codes_ + rows * pitch_),
      end_(spare_ + rows * pitch_) {
  simd.quantize_panels(panels, column_scales_, depth, columns);
  std::fill_n(ones_, depth, 1.0F);
}

void Int16Product::multiply(const Tile& left, int64_t rows, const Tile& result, Part depth,
                            Part columns) const {
  const int64_t words = ceil_div(depth.count, 2);
  const Tile codes{reinterpret_cast<std::byte*>(codes_), (words + 1) * kFloatSize};
  simd_.quantize_rows({RowCoding::int16, 0, depth.count, words, rows, codes, left, ones_, row_});
  for (int64_t row = 0; row < rows; ++row) offsets_[row] = row * codes.row_stride;

  // The norms of both sides are bounded in blocks, which may not start at one place.
  constexpr int64_t kStep = NarrowLinear::kInt16Block / 2;
  const PackedKernels::Multiply multiply = simd_.packed(Packing::int16).multiply;
  const int64_t skipped = depth.first / 2;
  for (int64_t first = 0, count = 0; first == 0 || first < words;
       first += std::max<int64_t>(count, 1)) {
    count = std::min({words - first, kStep - first % kStep, kStep - (skipped + first) % kStep});
    multiply({.rows = rows,
              .columns = columns.count,
              .depth = count,
              .a = codes.data + first * kFloatSize,
              .a_rows = offsets_,
              .b = {reinterpret_cast<std::byte*>(panels_ + columns.first * depth_ +
                                                 (skipped + first) * kMaxLanes),
                    depth_ * Panels::kRowBytes},
              .c = result.row<float>(0),
              .c_row_stride = result.row_stride / kFloatSize,
              .accumulate = first > 0});
  }
  for (int64_t row = 0; row < rows; ++row)
    std::fill_n(row_scales_ + row * kMaxLanes, kMaxLanes, codes.row<float>(row)[words]);
  const std::array operands{
      result, Tile{reinterpret_cast<std::byte*>(column_scales_ + columns.first)},
      Tile{reinterpret_cast<std::byte*>(row_scales_), kMaxLanes * kFloatSize, true}};
  constexpr std::array kLinks{Link::mul, Link::mul};
  simd_.chain(result, operands.data(), kLinks, rows, columns.count);
}

}  // namespace anyshape::cpu
