#include "cpu/tile.h"

#include <algorithm>
#include <cstring>

#include "base/strided.h"

namespace anyshape::cpu {

Tile Target::make_like(const Block& block, int64_t element_size,
                       std::span<const Tile> operands) const {
  bool is_splat = true;
  bool is_one_row = true;
  for (const Tile& operand : operands) {
    is_splat &= operand.is_splat;
    is_one_row &= operand.row_stride == 0;
  }
  return make(block, element_size, is_splat, is_one_row);
}

Tile Access::load(const Block& block, const Target& target, const Simd& simd) const {
  const Loops::Cursor at = block.locate(stream_);
  std::byte* first = address(block.frame, at.offset);
  if (at.column_stride == 1) return {first, at.row_stride * size_};
  const Tile tile = target.make(block, size_, at.column_stride == 0, at.row_stride == 0);
  if (tile.is_splat && size_ == sizeof(uint32_t)) {
    for (int64_t row = 0; row < block.rows_of(tile); ++row)
      std::fill_n(tile.row<uint32_t>(row), kMaxLanes,
                  reinterpret_cast<uint32_t*>(first)[row * at.row_stride]);
    return tile;
  }
  if (at.row_stride == 1 && size_ == sizeof(float)) {
    simd.transpose(tile.row<float>(0), tile.row_stride / size_, reinterpret_cast<float*>(first),
                   at.column_stride, block.rows, block.columns);
    return tile;
  }
  for (int64_t row = 0; row < block.rows_of(tile); ++row) {
    copy_row(tile.row(row), first + row * at.row_stride * size_, at.column_stride * size_,
             block.columns_of(tile), size_);
  }
  return tile;
}

Tile Access::in_place(const Block& block) const {
  const Loops::Cursor at = block.locate(stream_);
  return at.column_stride == 1 ? Tile{address(block.frame, at.offset), at.row_stride * size_}
                               : Tile{};
}

void Access::store(const Block& block, const Tile& tile, int64_t columns) const {
  const Loops::Cursor at = block.locate(stream_);
  std::byte* first = address(block.frame, at.offset);
  if (tile.data == first) return;
  const int64_t step = tile.is_splat ? 0 : size_;
  for (int64_t row = 0; row < block.rows; ++row) {
    std::byte* to = first + row * at.row_stride * size_;
    if (at.column_stride == 1) {
      copy_row(to, tile.row(row), step, columns, size_);
      continue;
    }
    for (int64_t i = 0; i < columns; ++i)
      std::memcpy(to + i * at.column_stride * size_, tile.row(row) + i * step, size_);
  }
}

Tile widen(const Block& block, const Tile& tile, int64_t element_size, std::byte* temporary) {
  if (!tile.is_splat) return tile;
  const Tile wide = Target{temporary}.make(block, element_size, false, tile.row_stride == 0);
  for (int64_t row = 0; row < block.rows_of(wide); ++row)
    copy_row(wide.row(row), tile.row(row), 0, block.columns, element_size);
  return wide;
}

TileMap::TileMap(Fn fn, DType dtype, const Simd& simd)
    : vector_(simd.map(fn, dtype)),
      plain_(info(fn).loop(dtype)),
      arity_(info(fn).arity),
      result_size_(info(fn).gives_bool ? 1 : size_of(dtype)),
      operand_sizes_{fn == Fn::select ? 1 : size_of(dtype), size_of(dtype), size_of(dtype)} {}

TileMap::TileMap(DType from, DType to, const Simd& simd)
    : vector_(simd.cast(from, to)),
      plain_(cast_loop(from, to)),
      arity_(1),
      result_size_(size_of(to)),
      operand_sizes_{size_of(from)} {}

Tile TileMap::operator()(const Block& block, const Tile* operands, const Target& target) const {
  const Tile result = target.make_like(block, result_size_, {operands, operands + arity_});
  apply(result, operands, block.rows_of(result), block.columns_of(result));
  return result;
}

void TileMap::apply(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) const {
  if (vector_ != nullptr) return vector_(result, operands, rows, columns);
  // A plain loop cannot stand still on an operand, so it goes one splat's length at a time.
  const bool has_splat =
      std::any_of(operands, operands + arity_, [](const Tile& x) { return x.is_splat; });
  const int64_t run = has_splat ? kMaxLanes : columns;
  std::array<const std::byte*, kMaxArity> from{};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < columns; at += run) {
      for (int i = 0; i < arity_; ++i)
        from[i] = operands[i].row(row) + (operands[i].is_splat ? 0 : at * operand_sizes_[i]);
      plain_(result.row(row) + at * result_size_, from.data(), std::min(run, columns - at));
    }
  }
}

}  // namespace anyshape::cpu
