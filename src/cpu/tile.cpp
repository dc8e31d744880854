#include "cpu/tile.h"

#include <algorithm>
#include <utility>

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

Tile Access::load(const Block& block, const Loops::Cursor& at, const Target& target) const {
  if (at.column_stride == 1) return {address(block.frame, at.offset), at.row_stride * size_};
  const Tile tile = target.make(block, size_, at.column_stride == 0, at.row_stride == 0);
  read(block.frame, at, tile, block.rows_of(tile), block.columns_of(tile));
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
  const int64_t step = tile.is_splat ? 0 : 1;
  if (at.column_stride == 1 || columns == 1)
    return copy_({first, at.row_stride * size_}, {tile.data, tile.row_stride / size_, step},
                 block.rows, columns);
  // Each row goes as one column.
  for (int64_t row = 0; row < block.rows; ++row)
    copy_({first + row * at.row_stride * size_, at.column_stride * size_}, {tile.row(row), step, 0},
          columns, 1);
}

Tile widen(const Block& block, const Tile& tile, int64_t element_size, std::byte* temporary) {
  if (!tile.is_splat) return tile;
  const Tile wide = Target{temporary}.make(block, element_size, false, tile.row_stride == 0);
  for (int64_t row = 0; row < block.rows_of(wide); ++row)
    copy_row(wide.row(row), tile.row(row), 0, block.columns, element_size);
  return wide;
}

TileMap::TileMap(Fn fn, DType dtype, const Simd& simd)
    : simd_(&simd),
      vector_(simd.map(fn, dtype)),
      plain_(simd.loop(fn, dtype) != nullptr ? simd.loop(fn, dtype) : info(fn).loop(dtype)),
      arity_(info(fn).arity),
      result_size_(info(fn).gives_bool ? 1 : size_of(dtype)),
      operand_sizes_{fn == Fn::select ? 1 : size_of(dtype), size_of(dtype), size_of(dtype)} {}

TileMap::TileMap(DType from, DType to, const Simd& simd)
    : simd_(&simd),
      vector_(simd.cast(from, to)),
      plain_(simd.cast_loop(from, to) != nullptr ? simd.cast_loop(from, to) : cast_loop(from, to)),
      arity_(1),
      result_size_(size_of(to)),
      operand_sizes_{size_of(from)} {}

Tile TileMap::operator()(const Block& block, const Tile* operands, const Target& target) const {
  const Tile result = target.make_like(block, result_size_, {operands, operands + arity_});
  apply(result, operands, block.rows_of(result), block.columns_of(result));
  return result;
}

void TileMap::apply(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) const {
  bool is_one_run = result.row_stride == columns * result_size_;
  for (int i = 0; i < arity_; ++i) {
    const Tile& x = operands[i];
    is_one_run &= x.row_stride == (x.is_splat ? 0 : columns * operand_sizes_[i]);
  }
  if (is_one_run) columns *= std::exchange(rows, 1);
  if (vector_ != nullptr) return vector_(result, operands, rows, columns);
  apply_plain(result, operands, rows, columns);
}

void TileMap::apply_plain(const Tile& result, const Tile* operands, int64_t rows,
                          int64_t columns) const {
  // A plain loop cannot stand still on an operand, so a splat is written out to this length.
  constexpr int64_t kRun = 512;
  alignas(kAlignment) std::array<std::array<std::byte, kRun * sizeof(int64_t)>, kMaxArity> spread;
  const bool spreads = columns > kMaxLanes && std::any_of(operands, operands + arity_,
                                                          [](const Tile& x) { return x.is_splat; });
  const int64_t run = spreads ? std::min(kRun, columns) : columns;
  std::array<const std::byte*, kMaxArity> from{};
  for (int64_t row = 0; row < rows; ++row) {
    for (int i = 0; spreads && i < arity_; ++i) {
      if (operands[i].is_splat && (row == 0 || operands[i].row_stride != 0))
        simd_->copy(operand_sizes_[i])({spread[i].data()}, {operands[i].row(row), 0, 0}, 1, run);
    }
    for (int64_t at = 0; at < columns; at += run) {
      for (int i = 0; i < arity_; ++i) {
        from[i] = spreads && operands[i].is_splat ? spread[i].data()
                                                  : operands[i].row(row) + at * operand_sizes_[i];
      }
      plain_(result.row(row) + at * result_size_, from.data(), std::min(run, columns - at));
    }
  }
}

}  // namespace anyshape::cpu
