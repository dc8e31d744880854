// Compiles the tile kernels once for each instruction set.
#include "cpu/simd/tile_kernels.h"

#include "base/scalar.h"
#include "cpu/simd/targets.h"
#include "ir/function_definitions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/tile_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/casts-inl.h"
#include "cpu/simd/chain-inl.h"
#include "cpu/simd/copy-inl.h"
#include "cpu/simd/loops-inl.h"
#include "cpu/simd/map-inl.h"
#include "cpu/simd/rows-inl.h"
#include "cpu/simd/search-inl.h"

namespace anyshape::cpu::HWY_NAMESPACE {

TileKernels tile_kernels() {
  return {find_map,         find_cast,         find_loop,   find_cast_loop, find_fold,
          find_fold_rows,   find_fold_columns, find_scan,   chain,          normalize,
          transpose<float>, find_copy,         pick_nearby, find_greatest,  shortlist};
}

}  // namespace anyshape::cpu::HWY_NAMESPACE
