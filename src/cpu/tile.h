// Moving tiles between memory and a thread's scratch, and applying one function to them.
#pragma once

#include <algorithm>
#include "base/memory.h"
#include "cpu/loops.h"
#include "cpu/simd/simd.h"

namespace anyshape::cpu {

/// Elements in a tile, where there is a choice. A few of them fit in the first-level cache.
constexpr int64_t kTileElements = 2048;

/// The same for work that makes a single pass, and so keeps nothing in that cache.
constexpr int64_t kLargeTileElements = 4 * kTileElements;

class ThreadPool;

/// The rectangle of a kernel's loops that a thread is working on.
struct Block {
  const Frame& frame;
  const Loops& loops;
  Loops::Position position;
  int64_t rows = 0;
  int64_t columns = 0;
  ThreadPool* idle_pool = nullptr;  // If this is the only block, so that a step may share its work.

  Loops::Cursor locate(Loops::Stream stream) const { return loops.locate(stream, frame, position); }
  /// The rows and columns that a tile of this block really holds.
  int64_t rows_of(const Tile& tile) const { return tile.row_stride == 0 ? 1 : rows; }
  int64_t columns_of(const Tile& tile) const { return tile.is_splat ? kMaxLanes : columns; }

  /// At a row that is numbered through the outer axes.
  static Block at(const Frame& frame, const Loops& loops, int64_t row, int64_t column,
                  int64_t columns) {
    const int64_t rows = loops.rows(frame);
    return {frame, loops, loops.position(frame, row / rows, row % rows, column), 0, columns};
  }
};

/// Calls `visit(block, done)` to cover `count` rows, which are numbered through the outer axes.
/// Each block has at most `most` rows, at one outer position.
template <class Visit>
void for_each_block(Block block, int64_t first, int64_t count, int64_t column, int64_t most,
                    Visit visit) {
  const int64_t rows = block.loops.rows(block.frame);
  int64_t outer = first / rows;
  int64_t row = first % rows;
  for (int64_t done = 0; done < count; ++outer, row = 0) {
    block.position = block.loops.position(block.frame, outer, row, column);
    for (; row < rows && done < count; row += block.rows, done += block.rows) {
      block.loops.move(block.position, row, column);
      block.rows = std::min({most, count - done, rows - row});
      visit(block, done);
    }
  }
}

/// The room that a row takes in a temporary tile.
constexpr int64_t padded(int64_t columns) { return round_up(columns > 0 ? columns : 1, kMaxLanes); }
/// At least `padded(columns)`.
inline sym::Int padded_bound(const sym::Int& columns) {
  return sym::floor_div(columns, kMaxLanes) * kMaxLanes + kMaxLanes;
}

/// Where one step may put its result.
struct Target {
  std::byte* temporary;
  Tile direct = {};  // The kernel's own result, if this step is the last and can write there.

  Tile make(const Block& block, int64_t element_size, bool is_splat, bool is_one_row) const {
    if (direct.data != nullptr && !is_splat && (!is_one_row || block.rows == 1)) return direct;
    return {temporary,
            is_one_row ? 0 : (is_splat ? kMaxLanes : padded(block.columns)) * element_size,
            is_splat};
  }
  /// For an elementwise result, which repeats wherever all its operands do.
  Tile make_like(const Block& block, int64_t element_size, std::span<const Tile> operands) const;
};

/// A tensor in memory, as a kernel's loops walk it.
class Access {
 public:
  Access(const Layout& layout, Loops& loops, const Simd& simd = default_simd())
      : Access(layout, loops.add(layout), simd) {}
  Access(const Layout& layout, Loops::Stream stream, const Simd& simd = default_simd())
      : buffer_(layout.buffer),
        size_(size_of(layout.type.dtype)),
        stream_(stream),
        copy_(simd.copy(size_)) {}

  int64_t element_size() const { return size_; }
  Loops::Stream stream() const { return stream_; }
  std::byte* address(const Frame& frame, int64_t offset) const {
    return frame.buffers[buffer_] + offset * size_;
  }

  /// The block's elements, in place if their rows are contiguous.
  Tile load(const Block& block, const Target& target) const {
    return load(block, block.locate(stream_), target);
  }
  Tile load(const Block& block, const Loops::Cursor& at, const Target& target) const;
  /// Fills the first `columns` of a tile's first `rows`.
  void read(const Frame& frame, const Loops::Cursor& at, const Tile& to, int64_t rows,
            int64_t columns) const {
    copy_(to, {address(frame, at.offset), at.row_stride, at.column_stride}, rows, columns);
  }
  /// The block's elements in place, or a tile with no data if their rows are not contiguous.
  Tile in_place(const Block& block) const;
  /// Writes the first `columns` of each row, unless the tile already lies there.
  void store(const Block& block, const Tile& tile, int64_t columns) const;

 private:
  size_t buffer_;
  int64_t size_;
  Loops::Stream stream_;
  Simd::Copy copy_;
};

/// The tile with each splat written out over its row, in `temporary` if need be.
Tile widen(const Block& block, const Tile& tile, int64_t element_size, std::byte* temporary);

/// An elementwise function or a cast: vector code where there is some, else the plain loop.
class TileMap {
 public:
  /// `dtype` is that of the last operand.
  TileMap(Fn fn, DType dtype, const Simd& simd);
  TileMap(DType from, DType to, const Simd& simd);

  Tile operator()(const Block& block, const Tile* operands, const Target& target) const;
  void apply(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) const;

 private:
  static constexpr int kMaxArity = 3;

  void apply_plain(const Tile& result, const Tile* operands, int64_t rows, int64_t columns) const;

  const Simd* simd_;
  Simd::Map vector_ = nullptr;
  ElementLoop plain_;
  int arity_;
  int64_t result_size_;
  std::array<int64_t, kMaxArity> operand_sizes_;
};

}  // namespace anyshape::cpu
