#include "frontend/onnx/ops/casts.h"

#include "base/narrow.h"

namespace anyshape::onnx {
namespace {

enum Rounding : uint8_t { kUp, kDown, kNearest };

Term to_power_of_two(Term x, bool saturates, Rounding rounding) {
  const double largest = largest_narrow(DType::f8e8m0);
  x = x(Fn::abs);
  x = saturates ? x.clamped(1 / largest, largest) : where(x < 1 / largest, 0, x);
  if (rounding == kNearest) return x.to(DType::f8e8m0);
  const Term nearest = x.to(DType::f8e8m0).to(DType::f64);
  return (rounding == kUp ? where(nearest < x, 2 * nearest, nearest)
                          : where(nearest > x, nearest / 2, nearest))
      .to(DType::f8e8m0);
}

}  // namespace

Value* cast_as(Builder& b, const OnnxNode& node, Value* x, DType to) {
  node.ignore({"saturate", "round_mode"});
  if (!is_narrow(to) || !is_float(to)) return b.cast(x, to);
  const bool saturates = node.int_attribute("saturate", 1) != 0;
  if (to == DType::f8e8m0) {
    const auto rounding =
        static_cast<Rounding>(node.choice("round_mode", {"up", "down", "nearest"}));
    return to_power_of_two(Term(b, x).to(DType::f64), saturates, rounding).value();
  }
  if (!saturates) return b.cast(x, to);
  const Term wide(b, is_float(x->dtype()) ? b.widen(x) : b.cast(x, DType::f32));
  return wide.clamped(-largest_narrow(to), largest_narrow(to)).to(to).value();
}

}  // namespace anyshape::onnx
