// The vector code of the CPU back end. Tiling and threading stay outside this folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <array>
#include <span>
#include "ir/functions.h"

namespace anyshape::cpu {

/// Elements in the widest vector of floats.
constexpr int64_t kMaxLanes = 16;

/// A rectangle of elements whose rows are contiguous.
struct Tile {
  std::byte* data = nullptr;
  int64_t row_stride = 0;  // In bytes. 0 if all rows are the same.
  /// Each row stands for one value repeated, and holds it kMaxLanes times.
  bool is_splat = false;

  template <class T = std::byte>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data + index * row_stride);
  }
};

/// What a chain does to its running value, with its next operand or the product of the next two.
enum class Link : uint8_t { add, sub, mul, max, min, add_product };

/// c = a * b, or c += a * b. Strides count elements.
struct Product {
  /// The rows of one micro-kernel. A multiple of it wastes nothing.
  static constexpr int64_t kRows = 6;
  static constexpr std::array<int64_t, 1> kOneRun{0};

  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  const int64_t* a_rows;  // Where each row starts, from `a`.
  int64_t a_depth_stride;
  const float* panels;  // b, as Linear lays it out.
  int64_t panel_stride;
  float* c;  // Written up to a multiple of kMaxLanes columns.
  int64_t c_row_stride;
  bool accumulate = false;
  const float* next_panels = nullptr;  // What the caller will multiply by next, to fetch meanwhile.
  int64_t panel_row_stride = kMaxLanes;  // Another value reads a plain matrix in place.
  /// The depth of `a` may come in several runs of `depth` each, which start at these offsets.
  std::span<const int64_t> a_runs = kOneRun;
};

/// The float32 kernels for one instruction set. None touches memory outside its operands, and a
/// result may be one of the operands if that is neither a splat nor one repeated row.
struct Simd {
  using Map = void (*)(const Tile& result, const Tile* operands, int64_t rows, int64_t columns);
  using Fold = float (*)(const float* x, int64_t count);

  std::string_view name;
  /// Each is null for a function that has no vector form.
  Map (*map)(Fn fn);
  Fold (*fold)(Fn fn);
  /// Starts from the first operand.
  void (*chain)(const Tile& result, const Tile* operands, std::span<const Link> links, int64_t rows,
                int64_t columns);
  void (*softmax)(const Tile& result, const Tile& x, int64_t rows, int64_t columns,
                  bool nan_to_zero, bool masked_to_zero);
  void (*normalize)(const Tile& result, const Tile& x, int64_t rows, int64_t columns,
                    double epsilon, bool centered);
  void (*multiply)(const Product& product);
  /// to[i * to_stride + j] = from[j * from_stride + i], for i below `rows` and j below `columns`.
  void (*transpose)(float* to, int64_t to_stride, const float* from, int64_t from_stride,
                    int64_t rows, int64_t columns);
  /// Does nothing but multiply and add in registers. Returns how many operations that was.
  double (*burn)(int64_t rounds);
};

/// The instruction sets that this CPU has, the best first.
std::vector<const Simd*> supported_simd();

/// The one that ANYSHAPE_ISA names, or else the best.
const Simd& default_simd();

}  // namespace anyshape::cpu
