#pragma once

#include "plan/schedule.h"

namespace anyshape {

/// The addresses of the temporary buffers, as formulas. Buffers that are never alive together share
/// memory. Each stage has an arena of its own, because its sizes are not known before it starts.
struct ArenaLayout {
  struct Place {
    size_t buffer;
    sym::Int offset;
  };
  struct Arena {
    std::vector<Place> places;
    sym::Int byte_count = 0;
  };
  std::vector<Arena> arenas;
};

ArenaLayout lay_out_arenas(const Schedule& schedule, const sym::Facts& facts);

}  // namespace anyshape
