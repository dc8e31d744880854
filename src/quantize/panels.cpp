#include "quantize/panels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/hash.h"
#include "base/memory.h"
#include "ir/ops/matmul.h"
#include "ir/ops/quantize_rows.h"

namespace anyshape {
namespace {

constexpr int64_t kWidth = Linear::kPanelWidth;
/// One number for each column of a panel. Loops over these become vector code.
using Lanes = std::array<float, kWidth>;

float round_to_even(float x) { return x + 0x1.8p23F - 0x1.8p23F; }

uint16_t to_bf16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// Rounds `x` in place, and returns its bits. It is within the range of float16.
uint16_t round_to_f16(float& x) {
  const uint32_t sign = std::bit_cast<uint32_t>(x) >> 16 & 0x8000;
  // Adding a number whose last place is that of the result does the rounding.
  const uint32_t exponent = std::max(std::bit_cast<uint32_t>(x) & 0x7f800000, 113U << 23);
  const auto big = std::bit_cast<float>(exponent + (13 << 23));
  const float sum = std::fabs(x) + big;
  x = std::copysign(sum - big, x);
  return sign | (((exponent >> 13) - (113 << 10)) + (std::bit_cast<uint32_t>(sum) & 0xfff));
}

class Packer {
 public:
  Packer(const ConstantMatrix& matrix, const PanelRecipe& recipe)
      : matrix_(matrix),
        recipe_(recipe),
        form_(info(recipe.packing)),
        depth_(
            round_up(matrix.depth, recipe.is_rotated ? QuantizeRows::kRotated : form_.group_depth)),
        values_(depth_ * kWidth) {}

  PackedWeights run() {
    const int64_t panels = ceil_div(matrix_.columns, kWidth);
    const int64_t groups = depth_ / form_.group_depth;
    result_ = {Tensor(form_.dtype, {panels, groups * form_.group_bytes / size_of(form_.dtype)}),
               Tensor(DType::u8, {panels, groups * form_.parameter_bytes}),
               Tensor(DType::f32, {matrix_.columns}), Tensor(DType::i32, {matrix_.columns}),
               Tensor(DType::f32, {})};
    double error = 0;
    double total = 0;
    for (int64_t panel = 0; panel < panels; ++panel) {
      load(panel);
      const Lanes scales = rescale();
      exact_ = values_;
      store(panel);
      Lanes errors{}, squares{};
      std::array<int32_t, kWidth> sums{};
      for (int64_t i = 0; i < depth_ * kWidth; i += kWidth) {
        for (int64_t lane = 0; lane < kWidth; ++lane) {
          const float difference = values_[i + lane] - exact_[i + lane];
          errors[lane] += difference * difference;
          squares[lane] += exact_[i + lane] * exact_[i + lane];
          sums[lane] += form_.word_depth == 4 ? static_cast<int32_t>(values_[i + lane]) : 0;
        }
      }
      for (int64_t lane = 0; lane < width(panel); ++lane) {
        error += static_cast<double>(errors[lane]) * scales[lane] * scales[lane];
        total += static_cast<double>(squares[lane]) * scales[lane] * scales[lane];
        result_.scales.data<float>()[panel * kWidth + lane] = scales[lane];
        result_.offsets.data<int32_t>()[panel * kWidth + lane] = -recipe_.zero * sums[lane];
      }
    }
    *result_.error.data<float>() = total > 0 ? static_cast<float>(std::sqrt(error / total)) : 0;
    return result_;
  }

 private:
  int64_t width(int64_t panel) const { return std::min(kWidth, matrix_.columns - panel * kWidth); }

  /// Undoes what is done to the left side.
  void load(int64_t panel) {
    Linear::pack(values_.data(), matrix_.address(0, panel * kWidth), matrix_.depth, width(panel),
                 matrix_.row_stride, matrix_.column_stride);
    std::fill(values_.begin() + matrix_.depth * kWidth, values_.end(), 0.0F);
    for (size_t k = 0; k < recipe_.factors.size(); ++k) {
      const float inverse =
          1 / (recipe_.factors[k] * (recipe_.is_rotated ? QuantizeRows::kRotated : 1));
      for (int64_t lane = 0; lane < kWidth; ++lane) values_[k * kWidth + lane] *= inverse;
    }
    if (recipe_.is_rotated) rotate_rows(values_, kWidth);
  }

  template <class Combine>
  Lanes fold(int64_t first, int64_t count, float start, Combine combine) const {
    Lanes totals;
    totals.fill(start);
    for (int64_t k = first; k < first + count; ++k) {
      for (int64_t lane = 0; lane < kWidth; ++lane)
        totals[lane] = combine(totals[lane], values_[k * kWidth + lane]);
    }
    return totals;
  }

  void divide(Lanes& scales, const Lanes& by) {
    Lanes inverses;
    for (int64_t lane = 0; lane < kWidth; ++lane) {
      const bool is_zero = by[lane] < QuantizeRows::kNegligible;
      inverses[lane] = is_zero ? 0 : 1 / by[lane];
      scales[lane] *= is_zero ? 0 : by[lane];
    }
    for (int64_t i = 0; i < depth_ * kWidth; i += kWidth) {
      for (int64_t lane = 0; lane < kWidth; ++lane) values_[i + lane] *= inverses[lane];
    }
  }

  /// Brings each column into the range of the codes, and returns what it was divided by.
  Lanes rescale() {
    Lanes scales;
    scales.fill(1);
    if (form_.word_depth == 1) return scales;
    const bool is_int16 = recipe_.packing == Packing::int16;
    Lanes steps =
        fold(0, depth_, 0, [](float most, float x) { return std::max(most, std::fabs(x)); });
    for (float& step : steps) step /= is_int16 ? INT16_MAX : INT8_MAX;
    divide(scales, steps);
    if (!is_int16) return scales;
    steps.fill(1);
    for (int64_t first = 0; first < depth_; first += NarrowLinear::kInt16Block) {
      const Lanes squares = fold(first, std::min(NarrowLinear::kInt16Block, depth_ - first), 0,
                                 [](float sum, float x) { return sum + x * x; });
      for (int64_t lane = 0; lane < kWidth; ++lane)
        steps[lane] = std::max(steps[lane], std::sqrt(squares[lane]) / QuantizeRows::kInt16Norm);
    }
    divide(scales, steps);
    return scales;
  }

  /// `round` changes a value to the nearest that has a code, and returns that code.
  template <class T, int64_t kGroup, class Round>
  void store_words(int64_t panel, Round round) {
    T* to = result_.panels.data<T>() + panel * depth_ * kWidth;
    float* from = values_.data();
    for (int64_t k = 0; k < depth_; k += kGroup, to += kGroup * kWidth, from += kGroup * kWidth) {
      for (int64_t lane = 0; lane < kWidth; ++lane) {
        for (int64_t i = 0; i < kGroup; ++i)
          to[lane * kGroup + i] = static_cast<T>(round(from[i * kWidth + lane]));
      }
    }
  }

  /// Leaves the rounded values in place.
  void store(int64_t panel) {
    const auto to_integer = [](float& x) { return static_cast<int32_t>(x = round_to_even(x)); };
    switch (recipe_.packing) {
      case Packing::f16:
        return store_words<uint16_t, 1>(panel, [](float& x) { return round_to_f16(x); });
      case Packing::bf16:
        return store_words<uint16_t, 2>(panel, [](float& x) {
          x = std::bit_cast<float>(uint32_t{to_bf16(x)} << 16);
          return std::bit_cast<uint32_t>(x) >> 16;
        });
      case Packing::int16:
        return store_words<int16_t, 2>(panel, to_integer);
      case Packing::int8:
        return store_words<int8_t, 4>(panel, to_integer);
      default:
        for (int64_t group = 0; group < depth_ / form_.group_depth; ++group)
          store_int4(panel, group);
    }
  }

  /// 16 evenly spaced int8 values for each column of a group.
  struct Grid {
    Lanes step;
    Lanes first;

    float code(int64_t lane, float x) const {
      return round_to_even(std::min(std::max((x - first[lane]) / step[lane], 0.0F), 15.0F));
    }
    void place(int64_t lane, float start) {
      first[lane] = std::min(std::max(round_to_even(start), -128.0F), 127 - 15 * step[lane]);
    }
  };

  /// Moves the grid to where it fits best, and returns the squared errors.
  Lanes settle(Grid& grid, const float* x) const {
    Lanes squares{};
    for (int round = 0; round < 2; ++round) {
      Lanes sums{};
      squares = {};
      for (int64_t i = 0; i < form_.group_depth * kWidth; i += kWidth) {
        for (int64_t lane = 0; lane < kWidth; ++lane) {
          const float rest =
              x[i + lane] - grid.code(lane, x[i + lane]) * grid.step[lane] - grid.first[lane];
          sums[lane] += rest;
          squares[lane] += rest * rest;
        }
      }
      for (int64_t lane = 0; round == 0 && lane < kWidth; ++lane)
        grid.place(lane, grid.first[lane] + sums[lane] / static_cast<float>(form_.group_depth));
    }
    return squares;
  }

  /// A grid that leaves the extremes a little outside is often the better one.
  Grid fit_grid(int64_t first) const {
    const Lanes least =
        fold(first, form_.group_depth, INFINITY, [](float a, float b) { return std::min(a, b); });
    const Lanes most =
        fold(first, form_.group_depth, -INFINITY, [](float a, float b) { return std::max(a, b); });
    Grid best{};
    Lanes best_errors;
    best_errors.fill(INFINITY);
    for (const float finer : {0.0F, 1.0F}) {
      Grid grid{};
      for (int64_t lane = 0; lane < kWidth; ++lane) {
        grid.step[lane] =
            std::clamp(std::ceil((most[lane] - least[lane]) / 15) - finer, 1.0F, 17.0F);
        grid.place(lane, (most[lane] + least[lane] - 15 * grid.step[lane]) / 2);
      }
      const Lanes errors = settle(grid, &values_[first * kWidth]);
      for (int64_t lane = 0; lane < kWidth; ++lane) {
        if (errors[lane] >= best_errors[lane]) continue;
        best_errors[lane] = errors[lane];
        best.step[lane] = grid.step[lane];
        best.first[lane] = grid.first[lane];
      }
    }
    return best;
  }

  void store_int4(int64_t panel, int64_t group) {
    const Grid grid = fit_grid(group * form_.group_depth);
    const int64_t number = panel * (depth_ / form_.group_depth) + group;
    auto* parameters = result_.parameters.data<uint8_t>() + number * form_.parameter_bytes;
    for (int64_t lane = 0; lane < kWidth; ++lane) {
      parameters[lane] = static_cast<uint8_t>(grid.step[lane]);
      parameters[kWidth + lane] = static_cast<uint8_t>(static_cast<int32_t>(grid.first[lane]));
    }
    float* x = &values_[group * form_.group_depth * kWidth];
    for (int64_t row = 0; row < form_.group_depth / 8; ++row) {
      std::array<uint32_t, kWidth> words{};
      for (int i = 0; i < 8; ++i, x += kWidth) {
        for (int64_t lane = 0; lane < kWidth; ++lane) {
          const float code = grid.code(lane, x[lane]);
          x[lane] = code * grid.step[lane] + grid.first[lane];
          words[lane] |= static_cast<uint32_t>(static_cast<int32_t>(code))
                         << (i % 4 * 8 + i / 4 * 4);
        }
      }
      std::memcpy(result_.panels.data() + number * form_.group_bytes + row * sizeof(words),
                  words.data(), sizeof(words));
    }
  }

  const ConstantMatrix& matrix_;
  const PanelRecipe& recipe_;
  const PackingInfo& form_;
  int64_t depth_;              // With padding.
  std::vector<float> values_;  // Of one panel.
  std::vector<float> exact_;
  PackedWeights result_;
};

}  // namespace

PackedWeights pack_weights(const ConstantMatrix& matrix, const PanelRecipe& recipe,
                           ConstantPool& pool) {
  const uint64_t factors = hash_bytes(
      {reinterpret_cast<const char*>(recipe.factors.data()), recipe.factors.size_bytes()});
  std::optional<PackedWeights> made;
  int number = 0;
  const auto part = [&](Tensor PackedWeights::*member) {
    const std::string use = fmt::format("{} {} {} {} {}", info(recipe.packing).name, factors,
                                        recipe.is_rotated, recipe.zero, number++);
    return pool.derive(matrix.source, matrix.recipe(use), [&] {
      if (!made) made = Packer(matrix, recipe).run();
      return *made.*member;
    });
  };
  return {part(&PackedWeights::panels), part(&PackedWeights::parameters),
          part(&PackedWeights::scales), part(&PackedWeights::offsets), part(&PackedWeights::error)};
}

Tensor measure_rows(const ConstantMatrix& matrix, ConstantPool& pool) {
  return pool.derive(matrix.source, matrix.recipe("row sizes"), [&] {
    Tensor sizes(DType::f32, {matrix.depth + 1});
    auto* squares = sizes.data<float>();
    std::fill_n(squares, matrix.depth, 0.0F);
    int32_t largest = 0;  // The bits of a NaN are larger than any.
    const auto take = [&](float x) {
      largest = std::max(largest, std::bit_cast<int32_t>(x) & INT32_MAX);
      return x * x;
    };
    if (matrix.row_stride == 1) {
      for (int64_t column = 0; column < matrix.columns; ++column) {
        for (int64_t k = 0; k < matrix.depth; ++k) squares[k] += take(matrix.at(k, column));
      }
    } else {
      for (int64_t k = 0; k < matrix.depth; ++k) {
        float sum = 0;
        for (int64_t column = 0; column < matrix.columns; ++column)
          sum += take(matrix.at(k, column));
        squares[k] = sum;
      }
    }
    squares[matrix.depth] = std::bit_cast<float>(largest);
    return sizes;
  });
}

}  // namespace anyshape
