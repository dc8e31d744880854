#pragma once

#include "cpu/tile.h"
#include "ir/axes.h"
#include "ir/ops/indexing.h"

namespace anyshape::cpu {

/// A tensor in memory whose elements are picked by tiles of indices, one tile for each indexed
/// axis.
class IndexedAccess {
 public:
  /// `stream` walks the other axes of the layout. The node is the gather or the scatter.
  IndexedAccess(const Node& node, const Layout& layout, Loops::Stream stream, const Axes& indexed,
                SizeProgram& sizes, const Simd& simd);

  Loops::Stream stream() const { return table_.stream(); }

  Tile gather(const Block& block, const Tile* indices, const Target& target) const;
  /// Writes in row-major order. `combine` is null to replace, and `adds_floats` says that it is a
  /// float32 sum.
  void scatter(const Block& block, const Tile* indices, const Tile& updates, const TileMap* combine,
               bool adds_floats) const;

 private:
  struct IndexedAxis {
    Slot dim;
    Slot stride;
  };

  bool picks_rows(const Tile* indices) const;
  /// Whether all the rows have the same indices.
  bool shares_indices(const Tile* indices) const;
  /// What splats of indices add to the offset of a row.
  int64_t locate_row(const Block& block, const Tile* indices, int64_t row) const;
  Tile gather_rows(const Block& block, const Tile* indices, const Target& target) const;
  template <class T>
  void gather_along_one_axis(const Block& block, const Tile& indices, const Tile& result) const;
  /// The offsets of `count` elements of a row from `first` on, without those of the stream's row.
  void locate(const Block& block, const Tile* indices, int64_t row, int64_t first, int64_t count,
              int64_t column_stride, int64_t* offsets) const;
  template <class Visit>
  void for_each_stretch(const Block& block, const Tile* indices, Visit visit) const;

  const Simd* simd_;
  const Indexing* op_;
  const std::string* origin_;
  Access table_;
  std::vector<IndexedAxis> axes_;
};

}  // namespace anyshape::cpu
