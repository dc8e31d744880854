#include "cpu/indexed_access.h"

#include <algorithm>

#include "base/strided.h"

namespace anyshape::cpu {
namespace {

/// Calls `visit` with a zero of an unsigned type of that many bytes.
template <class Visit>
void with_size(int64_t size, Visit visit) {
  if (size == 4) return visit(uint32_t{});
  if (size == 8) return visit(uint64_t{});
  size == 2 ? visit(uint16_t{}) : visit(uint8_t{});
}

}  // namespace

IndexedAccess::IndexedAccess(const Node& node, const Layout& layout, Loops::Stream stream,
                             const Axes& indexed, SizeProgram& sizes, const Simd& simd)
    : simd_(&simd),
      op_(&dynamic_cast<const Indexing&>(node.op())),
      origin_(&node.origin()),
      table_(layout, stream, simd) {
  for (const int64_t axis : indexed)
    axes_.push_back({sizes.size(layout.type.shape[axis]), sizes.address(layout.strides[axis])});
}

bool IndexedAccess::picks_rows(const Tile* indices) const {
  return std::all_of(indices, indices + axes_.size(), [](const Tile& x) { return x.is_splat; });
}

bool IndexedAccess::shares_indices(const Tile* indices) const {
  return std::all_of(indices, indices + axes_.size(),
                     [](const Tile& x) { return x.row_stride == 0; });
}

inline int64_t IndexedAccess::locate_row(const Block& block, const Tile* indices,
                                         int64_t row) const {
  int64_t offset = 0;
  for (const IndexedAxis& axis : axes_)
    offset += op_->wrap(*indices++->row<int64_t>(row), block.frame[axis.dim], *origin_) *
              block.frame[axis.stride];
  return offset;
}

void IndexedAccess::locate(const Block& block, const Tile* indices, int64_t row, int64_t first,
                           int64_t count, int64_t column_stride, int64_t* offsets) const {
  for (int64_t i = 0; i < count; ++i) offsets[i] = (first + i) * column_stride;
  for (size_t k = 0; k < axes_.size(); ++k) {
    const int64_t dim = block.frame[axes_[k].dim];
    const int64_t stride = block.frame[axes_[k].stride];
    const int64_t step = indices[k].is_splat ? 0 : 1;
    const int64_t* index = indices[k].row<int64_t>(row) + first * step;
    for (int64_t i = 0; i < count; ++i)
      offsets[i] += op_->wrap(index[i * step], dim, *origin_) * stride;
  }
}

// Calls `visit(row, first column, count, base, offsets)`. Rows with the same indices share offsets.
template <class Visit>
void IndexedAccess::for_each_stretch(const Block& block, const Tile* indices, Visit visit) const {
  std::array<int64_t, kTileElements> offsets;
  const Loops::Cursor at = block.locate(stream());
  const bool is_one_row = block.columns <= kTileElements && shares_indices(indices);
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t first = 0; first < block.columns; first += kTileElements) {
      const int64_t count = std::min(kTileElements, block.columns - first);
      if (row == 0 || !is_one_row)
        locate(block, indices, row, first, count, at.column_stride, offsets.data());
      visit(row, first, count, table_.address(block.frame, at.offset + row * at.row_stride),
            offsets.data());
    }
  }
}

Tile IndexedAccess::gather_rows(const Block& block, const Tile* indices,
                                const Target& target) const {
  const Loops::Cursor at = block.locate(stream());
  const auto row_at = [&](int64_t row) {
    return Loops::Cursor{at.offset + row * at.row_stride + locate_row(block, indices, row),
                         at.row_stride, at.column_stride};
  };
  if (shares_indices(indices)) return table_.load(block, row_at(0), target);
  const Tile tile = target.make(block, table_.element_size(), at.column_stride == 0, false);
  for (int64_t row = 0; row < block.rows; ++row)
    table_.read(block.frame, row_at(row), {tile.row(row)}, 1, block.columns_of(tile));
  return tile;
}

// In one pass, since no offset would be used twice.
template <class T>
void IndexedAccess::gather_along_one_axis(const Block& block, const Tile& indices,
                                          const Tile& result) const {
  const Loops::Cursor at = block.locate(stream());
  const int64_t dim = block.frame[axes_[0].dim];
  const int64_t stride = block.frame[axes_[0].stride];
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto* from =
        reinterpret_cast<const T*>(table_.address(block.frame, at.offset + row * at.row_stride));
    const int64_t* index = indices.row<int64_t>(row);
    T* to = result.row<T>(row);
    const auto pick = [&](auto along, auto step) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i)
        to[i] = from[i * along + op_->wrap(index[i], dim, *origin_) * step];
    };
    if (at.column_stride == 0 && stride == 1) {
      pick(std::integral_constant<int, 0>(), std::integral_constant<int, 1>());
    } else {
      pick(at.column_stride, stride);
    }
  }
}

Tile IndexedAccess::gather(const Block& block, const Tile* indices, const Target& target) const {
  if (picks_rows(indices)) return gather_rows(block, indices, target);
  const Loops::Cursor at = block.locate(stream());
  const Tile tile = target.make(block, table_.element_size(), false, false);
  const bool is_shared =
      block.rows > 1 && block.columns <= kTileElements && shares_indices(indices);
  // A narrow tile, such as a border, goes faster by columns.
  constexpr int64_t kNarrow = 4;
  if (is_shared && block.columns <= kNarrow) {
    std::array<int64_t, kNarrow> offsets;
    locate(block, indices, 0, 0, block.columns, at.column_stride, offsets.data());
    for (int64_t i = 0; i < block.columns; ++i) {
      table_.read(block.frame, {at.offset + offsets[i], at.row_stride, 0},
                  {tile.data + i * table_.element_size(), tile.row_stride}, block.rows, 1);
    }
    return tile;
  }
  with_size(table_.element_size(), [&]<class T>(T) {
    if (axes_.size() == 1 && !is_shared) return gather_along_one_axis<T>(block, *indices, tile);
    int64_t done = 0;  // Columns, in all the rows.
    for_each_stretch(
        block, indices,
        [&](int64_t row, int64_t first, int64_t count, const std::byte* base,
            const int64_t* offsets) {
          if (is_shared && row == 0 && sizeof(T) == sizeof(float))
            done = simd_->pick_nearby(tile, {base, at.row_stride, 0}, offsets, block.rows, count);
          T* to = tile.row<T>(row) + first;
#pragma GCC unroll 4
          for (int64_t i = done; i < count; ++i)
            to[i] = reinterpret_cast<const T*>(base)[offsets[i]];
        });
  });
  return tile;
}

void IndexedAccess::scatter(const Block& block, const Tile* indices, const Tile& updates,
                            const TileMap* combine, bool adds_floats) const {
  const Loops::Cursor at = block.locate(stream());
  const int64_t size = table_.element_size();
  const int64_t step = updates.is_splat ? 0 : 1;
  const auto put = [&](std::byte* to, std::byte* from, int64_t count) {
    if (combine == nullptr) return copy_row(to, from, step * size, count, size);
    const std::array operands{Tile{to}, Tile{from, 0, updates.is_splat}};
    combine->apply(operands[0], operands.data(), 1, count);
  };
  if (picks_rows(indices) && at.column_stride == 1) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const int64_t offset = locate_row(block, indices, row);
      put(table_.address(block.frame, at.offset + row * at.row_stride + offset), updates.row(row),
          block.columns);
    }
    return;
  }
  with_size(size, [&]<class T>(T) {
    for_each_stretch(
        block, indices,
        [&](int64_t row, int64_t first, int64_t count, std::byte* base, const int64_t* offsets) {
          std::byte* from = updates.row(row) + first * step * size;
          if (combine == nullptr) {
            for (int64_t i = 0; i < count; ++i)
              reinterpret_cast<T*>(base)[offsets[i]] = reinterpret_cast<const T*>(from)[i * step];
          } else if (adds_floats) {
            for (int64_t i = 0; i < count; ++i)
              reinterpret_cast<float*>(base)[offsets[i]] +=
                  reinterpret_cast<const float*>(from)[i * step];
          } else {
            for (int64_t i = 0; i < count; ++i)
              put(base + offsets[i] * size, from + i * step * size, 1);
          }
        });
  });
}

}  // namespace anyshape::cpu
