#include "ir/winograd.h"

#include <array>

#include "ir/ops/matmul.h"

namespace anyshape::winograd {
namespace {

using Lanes = std::array<double, Linear::kPanelWidth>;

constexpr std::array<double, 3> powers(double x, double other) {
  const double scale = 1 / (2 * x * x * (x * x - other * other));
  return {scale, scale * x, scale * x * x};
}
constexpr std::array<std::array<double, 3>, kSide> kFactors{
    {{1 / (double{kNear} * kNear * kFar * kFar), 0, 0},
     powers(kNear, kFar),
     powers(-kNear, kFar),
     powers(kFar, kNear),
     powers(-kFar, kNear),
     {0, 0, 1}}};

}  // namespace

void transform_panel(float* to, const float* from, int64_t channels) {
  constexpr int64_t kWidth = Linear::kPanelWidth;
  const int64_t stride = channels * kWidth;
  for (int64_t at = 0; at < stride; at += kWidth) {
    for (int64_t i = 0; i < kSide; ++i) {
      std::array<Lanes, 3> row{};
      for (int64_t tap = 0; tap < 9; ++tap) {
        for (int64_t lane = 0; lane < kWidth; ++lane)
          row[tap % 3][lane] += kFactors[i][tap / 3] * from[tap * stride + at + lane];
      }
      for (int64_t j = 0; j < kSide; ++j) {
        const std::array<double, 3>& factors = kFactors[j];
        for (int64_t lane = 0; lane < kWidth; ++lane) {
          to[(i * kSide + j) * stride + at + lane] = static_cast<float>(
              factors[0] * row[0][lane] + factors[1] * row[1][lane] + factors[2] * row[2][lane]);
        }
      }
    }
  }
}

}  // namespace anyshape::winograd
