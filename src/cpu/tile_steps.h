// What each primitive does to a tile.
#pragma once

#include <functional>

#include "cpu/tile.h"

namespace anyshape::cpu {

/// What building a kernel needs.
struct KernelContext {
  const Job& job;
  SizeProgram& sizes;
  const Simd& simd;
};

struct TileStep {
  using Run = std::function<Tile(const Block& block, const Tile* operands, const Target& target)>;

  Run run;
  std::vector<const Value*> operands = {};  // Those that arrive as tiles.
  bool needs_whole_rows = false;
};

/// Whether it reduces an axis after which every dim is 1.
bool folds_rows(const Node& node);

/// The step that gives this value of a region. It adds the streams that it reads to `loops`.
TileStep make_tile_step(const Value& value, const KernelContext& context, Loops& loops);

}  // namespace anyshape::cpu
