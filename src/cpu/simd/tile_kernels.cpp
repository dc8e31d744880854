// Compiles the tile kernels once for each instruction set.
#include "cpu/simd/tile_kernels.h"

#include "base/scalar.h"
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/tile_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/casts-inl.h"
#include "cpu/simd/chain-inl.h"
#include "cpu/simd/map-inl.h"
#include "cpu/simd/rows-inl.h"
#include "cpu/simd/transpose-inl.h"

namespace anyshape::cpu::HWY_NAMESPACE {

TileKernels tile_kernels() { return {find_map, find_cast, find_fold, chain, normalize, transpose}; }

}  // namespace anyshape::cpu::HWY_NAMESPACE
