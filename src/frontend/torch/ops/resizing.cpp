#include <array>

#include "frontend/torch/registry.h"
#include "ir/compose/padding.h"
#include "ir/compose/resample.h"

namespace anyshape::torch {
namespace {

using sym::Int;

template <PadMode kMode>
Outputs convert_pad(Builder& b, const AtenNode& node) {
  static const std::map<std::string_view, PadMode> kModes{{"constant", kMode},
                                                          {"replicate", PadMode::edge},
                                                          {"reflect", PadMode::reflect},
                                                          {"circular", PadMode::wrap}};
  if (!kModes.contains(node.string("mode", "constant"))) decline("Its mode is unknown.");
  const PadMode mode = kModes.at(node.string("mode", "constant"));
  Value* x = node.self();
  Value* fill = node.has("value") ? node.value("value") : b.scalar(0, x->dtype());
  const Shape amounts = node.sizes(1);
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x->rank())
    fail("It needs two amounts for each axis that it pads.");
  for (int64_t i = 0; i < std::ssize(amounts) / 2; ++i) {
    const int64_t axis = x->rank() - 1 - i;
    Int before = amounts[2 * i];
    Int after = amounts[2 * i + 1];
    if (mode == PadMode::wrap) {
      // Here alone, cropping comes first and changes what is repeated.
      x = pad(b, x, axis, min(before, 0), min(after, 0), PadMode::constant, fill);
      std::tie(before, after) = std::pair(max(before, 0), max(after, 0));
    }
    if (mode == PadMode::reflect || mode == PadMode::wrap) {
      const Int most = x->dim(axis) - (mode == PadMode::reflect ? 1 : 0);
      b.require(before <= most && after <= most, "cannot pad a size of {} by {} and {}",
                {x->dim(axis), before, after});
    }
    x = pad(b, x, axis, before, after, mode, fill);
  }
  return x;
}

enum class Filter : uint8_t { nearest, nearest_exact, linear, cubic };

/// The factor given for an axis, in either of the two forms that these operators have. Else null.
Value* scale_factor(const AtenNode& node, int64_t axis, int64_t count) {
  constexpr std::array kNames{"scales_d", "scales_h", "scales_w"};
  if (count > std::ssize(kNames)) fail("It has too many axes.");
  if (!node.has("scale_factors"))
    return node.optional(count == 1 ? "scales" : kNames[kNames.size() - count + axis]);
  const std::vector<Value*> factors = node.values("scale_factors");
  if (std::ssize(factors) != count) fail("It needs a factor for each spatial axis.");
  return factors[axis];
}

template <Filter kFilter>
Value* resize_axis(Builder& b, const AtenNode& node, Value* x, int64_t axis, const Int& count,
                   Value* factor) {
  // Positions are computed in the same type and order as PyTorch's, so that they round alike.
  const DType dtype =
      x->dtype() == DType::f64 && kFilter >= Filter::linear ? DType::f64 : DType::f32;
  const Int size = x->dim(axis);
  const auto number = [&](const Int& value) { return Term(b, b.size(value, dtype)); };
  const Term at = Term(b, b.iota(count)).to(dtype);
  const Term step = factor != nullptr ? (1 / Term(b, factor).to(DType::f64)).to(dtype)
                                      : number(size) / number(count);
  if (kFilter == Filter::nearest || kFilter == Filter::nearest_exact) {
    return b.take(
        x, clamped_index(b, ((kFilter == Filter::nearest ? at : at + 0.5) * step).value(), size),
        axis);
  }
  Term source = node.flag("align_corners") ? at * (number(size - 1) / number(max(count - 1, 1)))
                                           : (at + 0.5) * step - 0.5;
  if (kFilter == Filter::cubic) return resample(b, x, axis, cubic_taps(b, source.value(), -0.75));
  source = where(Term(b, b.size(size == count, DType::boolean)), at, source(Fn::max, 0));
  return resample(b, x, axis, linear_taps(b, source.value()));
}

template <Filter kFilter>
Outputs convert_upsample(Builder& b, const AtenNode& node) {
  Value* x = kFilter >= Filter::linear ? node.term(0).value() : node.self();
  if (kFilter >= Filter::linear && !is_float(x->dtype())) decline("It interpolates integers.");
  const int64_t spatial = x->rank() - 2;
  if (spatial < 1) fail("It needs a batch, channels and spatial axes.");
  for (int64_t i = spatial - 1; i >= 0; --i) {
    const Int size = x->dim(2 + i);
    Value* factor = scale_factor(node, i, spatial);
    if (factor == nullptr && !node.has("output_size")) fail("It needs sizes or factors.");
    const Int count =
        node.has("output_size")
            ? node.sizes_for_each("output_size", spatial, {})[i]
            : b.sizes_of((Term(b, b.size(size, DType::f64)) * Term(b, factor).to(DType::f64))
                             .to(DType::i64)
                             .value())[0];
    b.require(size > 0 && count > 0, "cannot resize {} elements to {}", {size, count});
    x = resize_axis<kFilter>(b, node, x, 2 + i, count, factor);
  }
  return x;
}

Outputs convert_grid_sampler(Builder& b, const AtenNode& node) {
  const int64_t filter = node.integer("interpolation_mode");
  const int64_t outside = node.integer("padding_mode");
  if (filter < 0 || filter > 2 || outside < 0 || outside > 2) decline("Its mode is unknown.");
  return grid_sample(b, node.self(), node.value("grid"),
                     {static_cast<GridSampling::Filter>(filter),
                      static_cast<GridSampling::Outside>(outside), node.flag("align_corners")});
}

}  // namespace

Converters resizing_converters() {
  constexpr std::string_view kIntegers = "On integers";
  return {
      {"grid_sampler grid_sampler_2d grid_sampler_3d", convert_grid_sampler},
      {"pad constant_pad_nd", convert_pad<PadMode::constant>},
      {"reflection_pad1d reflection_pad2d reflection_pad3d", convert_pad<PadMode::reflect>},
      {"replication_pad1d replication_pad2d replication_pad3d", convert_pad<PadMode::edge>},
      {"upsample_bicubic2d", convert_upsample<Filter::cubic>, Aliases::never, kIntegers},
      {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d",
       convert_upsample<Filter::linear>, Aliases::never, kIntegers},
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d",
       convert_upsample<Filter::nearest>},
      {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
       convert_upsample<Filter::nearest_exact>},
  };
}

}  // namespace anyshape::torch
