// The vector code of the CPU back end. Tiling and threading stay outside this folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <array>
#include <span>
#include "cpu/simd/tile_kernels.h"
#include "ir/ops/narrow_matmul.h"
#include "ir/ops/quantize_rows.h"

namespace anyshape::cpu {

/// The right side of a product, as Linear or NarrowLinear lays it out. Strides count bytes.
struct Panels {
  static constexpr int64_t kRowBytes = kMaxLanes * sizeof(float);

  const std::byte* data;
  int64_t stride;
  int64_t group_stride = kRowBytes;

  const std::byte* parameters = nullptr;  // Of the first block, wherever `data` is along the depth.
  int64_t parameter_stride = 0;
  int64_t block_bytes = 0;
  int64_t first_group = 0;
  int block_shift = 0;  // From the number of a group to that of its block.
};

/// Rows of floats at any offsets, which count bytes.
struct ListedRows {
  std::byte* data = nullptr;
  const int64_t* offsets = nullptr;

  float* row(int64_t index) const { return reinterpret_cast<float*>(data + offsets[index]); }
};

/// The usual steps after a product, in this order. Each is left out if null, and all are if
/// `result` is. The columns fill whole vectors.
struct Finish {
  ListedRows result = {};
  const int32_t* offsets = nullptr;  // Added to each row.
  bool converts = false;             // From int32.
  const float* column_scales = nullptr;
  ListedRows row_scales = {};
  const float* bias = nullptr;
  ListedRows addend = {};
  const float* least = nullptr;
  const float* most = nullptr;
  /// Rows that the whole epilogue will write and read, to fetch meanwhile.
  ListedRows written = {};
  ListedRows read = {};

  void skip_rows(int64_t count) {
    for (ListedRows* rows : {&result, &row_scales, &addend, &written, &read}) {
      if (rows->data != nullptr) rows->offsets += count;
    }
  }
};

/// Panels to fetch into the cache.
struct Upcoming {
  const std::byte* data = nullptr;
  int64_t stride = 0;
  int64_t bytes = 0;  // Of each.
};

/// c = a * b, or c += a * b. Each step along the depth takes one word of 32 bits from `a`.
struct Product {
  /// The rows of one micro-kernel. A multiple of it wastes nothing.
  static constexpr int64_t kRows = 6;
  static constexpr std::array<int64_t, 1> kOneRun{0};

  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;  // The steps in each run.

  // The offsets of a row, a run and a step add up. They count bytes.
  const std::byte* a = nullptr;
  const int64_t* a_rows = nullptr;
  std::span<const int64_t> a_runs = kOneRun;
  int64_t a_step = sizeof(float);

  Panels b{};

  float* c = nullptr;  // Written up to a multiple of kMaxLanes columns. It may hold int32.
  int64_t c_row_stride = 0;
  bool accumulate = false;

  /// The panels that the caller will multiply by next, to fetch meanwhile.
  Upcoming next{};
  Finish finish{};
};

/// The kernels for one packing.
struct PackedKernels {
  using Multiply = void (*)(const Product&);

  /// Takes the panels as they are, unless there is an `unpack`. Then it takes what that writes.
  Multiply multiply = nullptr;
  void (*unpack)(float* to, const Panels& from, int64_t groups, int64_t columns) = nullptr;
  /// Unpacks in registers, which is faster for up to `few_rows`. The depth is in whole groups.
  Multiply multiply_few = nullptr;
  int64_t few_rows = 0;

  /// For a CPU that multiplies pairs of bfloat16. `make_pairs` writes whole vectors.
  Multiply multiply_pairs = nullptr;
  void (*make_pairs)(std::byte* to, const float* from, int64_t count) = nullptr;
};

/// See QuantizeRows.
struct RowsToQuantize {
  RowCoding coding;
  int32_t zero;
  int64_t length;
  int64_t words;
  int64_t rows;
  Tile result;
  Tile x;
  const float* factors;
  float* scratch;  // For one row, up to a multiple of QuantizeRows::kRotated and of `block`.
  int64_t block = 0;
};

/// A row of a softmax is exp(x - shift) * scale. The scale is 0 for a row that was set to zeros.
struct RowFactor {
  float scale;
  float shift;
};

/// The kernels for one instruction set.
struct Simd : TileKernels {
  std::string_view name;
  /// With `factors`, each row is left to be scaled.
  void (*softmax)(const Tile& result, const Tile& x, int64_t rows, int64_t columns,
                  bool nan_to_zero, bool masked_to_zero, RowFactor* factors);
  void (*multiply)(const Product& product);
  PackedKernels (*packed)(Packing packing);
  void (*quantize_rows)(const RowsToQuantize& job);
  /// Does to each column what RowCoding::int16 does to a row. The codes take the first half of
  /// their panel.
  void (*quantize_panels)(float* panels, float* scales, int64_t depth, int64_t columns);
  /// Transforms the 36 pixels of a tile into as many points, which lie `stride` apart.
  void (*to_winograd)(float* to, int64_t stride, const float* const* pixels, int64_t channels);
  /// Transforms those into 4 rows of 4 pixels. Returns whether they are finite.
  bool (*from_winograd)(float* to, int64_t row_stride, int64_t pixel_stride, const float* from,
                        int64_t stride, int64_t channels);
  /// Does nothing but multiply and add in registers. Returns how many operations that was.
  double (*burn)(int64_t rounds);
};

/// The instruction sets that this CPU has, the best first.
std::vector<const Simd*> supported_simd();

/// The one that ANYSHAPE_ISA names, or else the best.
const Simd& default_simd();

}  // namespace anyshape::cpu
