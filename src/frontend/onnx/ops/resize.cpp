#include <cmath>

#include "base/dtype.h"
#include "base/scalar.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/resample.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

enum Mapping : uint8_t {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelForNearest,
  kCrop
};
enum Filter : uint8_t { kNearest, kLinear, kCubic };

/// How one axis changes. Scales are float32, as in the file.
struct Change {
  int64_t axis;
  Int count;
  Term scale;
};

/// The nearest integer that the type holds.
Term saturate(const Term& x, DType dtype) {
  const double limit = std::exp2(info(dtype).digits);
  const double least = info(dtype).kind == DTypeKind::signed_integer ? -limit : 0;
  return x(Fn::round).clamped(least, limit - 1).to(dtype);
}

class Resizer {
 public:
  Resizer(Builder& b, const OnnxNode& node, bool is_old)
      : b_(b),
        node_(node),
        is_old_(is_old),
        filter_(static_cast<Filter>(node.choice("mode", {"nearest", "linear", "cubic"}))),
        mapping_(is_old ? kAsymmetric
                        : static_cast<Mapping>(
                              node.choice("coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric",
                                           "pytorch_half_pixel", "align_corners", "asymmetric",
                                           "tf_half_pixel_for_nn", "tf_crop_and_resize"}))),
        axes_(to_axes(
            node.has("axes") ? node.attribute("axes").integers : all_axes(node.input(0)->rank()),
            node.input(0)->rank())) {
    node.ignore({"cubic_coeff_a", "exclude_outside", "extrapolation_value", "nearest_mode",
                 "keep_aspect_ratio_policy", "antialias"});
  }

  Value* run() {
    const DType dtype = node_.input(0)->dtype();
    const bool blends_integers = filter_ != kNearest && !is_float(dtype);
    if (blends_integers && (!is_integer(dtype) || size_of(dtype) > 4))
      fail("It interpolates {}, which is not supported.", name(dtype));
    Value* x = filter_ == kNearest || !is_float(dtype) ? node_.input(0) : node_.term(0).value();
    if (blends_integers) x = b_.cast(x, size_of(dtype) == 1 ? DType::f32 : DType::f64);
    Value* sizes = is_old_ ? nullptr : node_.optional_input(3);
    const std::vector<Change> changes = sizes != nullptr && !sym::product(sizes->shape()).is(0)
                                            ? changes_to(sizes)
                                            : changes_by_scales();
    for (size_t i = changes.size(); i-- > 0;) {
      const Int size = x->dim(changes[i].axis);
      if (mapping_ != kCrop && b_.facts().proves_equal(changes[i].count, size) &&
          is_one(changes[i].scale))
        continue;
      b_.require(changes[i].count >= 0 && (size > 0 || changes[i].count == 0),
                 "cannot resize {} elements to {}", {size, changes[i].count});
      x = resize_axis(x, changes[i], static_cast<int64_t>(i));
    }
    return blends_integers ? saturate({b_, x}, dtype).value() : b_.cast(x, dtype);
  }

 private:
  Term number(const Int& value) const { return {b_, b_.size(value, DType::f32)}; }
  Int whole(const Term& value) const { return b_.sizes_of(value.to(DType::i64).value())[0]; }
  Term element(Value* list, int64_t count, int64_t i) const {
    return Term(b_, b_.reshape(b_.slice(b_.reshape(list, {count}), 0, i, 1), {})).to(DType::f32);
  }

  bool is_one(const Term& scale) const {
    const std::optional<sym::Expr> formula = b_.formulas().of(scale.value());
    return formula && same(*formula, sym::Real(1.0));
  }

  /// A constant's element as a scalar of its own, which sizes can be computed from.
  Term scale_of(int64_t i) const {
    const int64_t count = std::ssize(axes_);
    if (node_.has("scales")) {
      const std::vector<double>& scales = node_.attribute("scales").reals;
      if (std::ssize(scales) != count) fail("It needs a scale for each axis.");
      return {b_, b_.scalar(scales[i], DType::f32)};
    }
    Value* scales = node_.input(is_old_ ? 1 : 2);
    const Term scale = element(scales, count, i);
    const Value* source = scale->made_by<View>() != nullptr ? scale->operand(0) : scale.value();
    const auto* constant = source->made_by<Constant>();
    if (constant == nullptr) return scale;
    const Int position = source != scale.value()
                             ? dot(scale->made_by<View>()->index, dense_strides(source->shape()))
                             : 0;
    return position.is_constant()
               ? scale.number(read_element<double>(constant->value, position.constant().value()))
               : scale;
  }

  std::vector<Change> changes_by_scales() const {
    std::vector<Change> changes;
    for (int64_t i = 0; i < std::ssize(axes_); ++i) {
      const Term scale = scale_of(i);
      const Int size = node_.input(0)->dim(axes_[i]);
      b_.require(b_.condition_of((scale > 0).value()), "needs positive scales");
      // A whole factor keeps the size a polynomial, which later checks can be proven from.
      const std::optional<sym::Expr> known = b_.formulas().of(scale.value());
      const double factor = known && known->is_constant() ? sym::decode_real((*known)->value) : 0.5;
      const bool is_whole = factor == std::floor(factor) && factor < INT32_MAX;
      changes.push_back(
          {axes_[i], is_whole ? size * static_cast<int64_t>(factor) : whole(number(size) * scale),
           scale});
    }
    return changes;
  }

  std::vector<Change> changes_to(Value* given) const {
    const Shape sizes = b_.sizes_of(b_.reshape(given, {std::ssize(axes_)}));
    std::vector<Change> changes;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const Int size = node_.input(0)->dim(axes_[i]);
      changes.push_back(
          {axes_[i], sizes[i],
           b_.facts().proves_equal(sizes[i], size) ? number(1) : number(sizes[i]) / number(size)});
    }
    const size_t policy =
        node_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy == 0 || changes.empty()) return changes;
    Term scale = changes[0].scale;
    for (const Change& change : changes)
      scale = scale(policy == 1 ? Fn::min : Fn::max, change.scale);
    for (Change& change : changes)
      change = {change.axis, whole(scale * number(node_.input(0)->dim(change.axis)) + 0.5), scale};
    return changes;
  }

  /// Where each element of the result lies in the input. `i` numbers the axis among those that
  /// change.
  Term source_positions(const Change& change, const Int& size, int64_t i) const {
    const Term at = Term(b_, b_.iota(change.count)).to(DType::f32);
    const Term is_single(b_, b_.size(change.count == 1, DType::boolean));
    const Term centered = (at + 0.5) / change.scale - 0.5;
    // The length before it was rounded down.
    const Term exact = number(size) * change.scale;
    if (mapping_ == kCrop) {
      const Term start = element(node_.input(1), 2 * std::ssize(axes_), i);
      const Term end = element(node_.input(1), 2 * std::ssize(axes_), std::ssize(axes_) + i);
      return where(is_single, (start + end) * 0.5,
                   start + at * (end - start) / number(change.count - 1)) *
             number(size - 1);
    }
    if (mapping_ == kSymmetric)
      return number(size) * 0.5 * (1 - number(change.count) / exact) + centered;
    if (mapping_ == kPytorch) return where(is_single, 0, centered);
    if (mapping_ == kAlignCorners) return where(is_single, 0, at * number(size - 1) / (exact - 1));
    return mapping_ == kHalfPixel ? centered
                                  : (mapping_ == kAsymmetric ? at : at + 0.5) / change.scale;
  }

  Value* nearest(const Term& at) const {
    if (is_old_) return at(Fn::floor).value();
    const size_t mode =
        node_.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    return (mode < 2 ? at + (mode == 0 ? -0.5 : 0.5) : at)(mode == 0 || mode == 3 ? Fn::ceil
                                                                                  : Fn::floor)
        .value();
  }

  double cubic_a() const { return node_.float_attribute("cubic_coeff_a", -0.75); }

  /// The tap's weight, or 0 where it lies outside the axis and the node excludes such taps.
  Term kept_weight(const Tap& tap, const Int& size) const {
    const Term position(b_, tap.position);
    const Term weight(b_, tap.weight);
    if (node_.int_attribute("exclude_outside", 0) == 0) return weight;
    return where((position >= 0)(Fn::logical_and, position < number(size)), weight, 0);
  }

  Tap antialiased_taps(const Term& at, const Change& change, const Int& size) const {
    // An empty result may have a scale of 0, which would stretch the filter without end.
    const Term scale =
        where(Term(b_, b_.size(change.count > 0, DType::boolean)), change.scale(Fn::min, 1), 1);
    const Tap all = stretched_taps(b_, at.value(), scale.value(),
                                   filter_ == kCubic ? std::optional(cubic_a()) : std::nullopt);
    const Term weights = kept_weight(all, size);
    return {all.position, (weights / Term(b_, b_.reduce(Fn::add, weights.value(), {0}))).value()};
  }

  std::vector<Tap> taps(const Term& at, const Int& size) const {
    std::vector<Tap> all =
        filter_ == kLinear ? linear_taps(b_, at.value()) : cubic_taps(b_, at.value(), cubic_a());
    if (node_.int_attribute("exclude_outside", 0) == 0) return all;
    Term total = at.number(0);
    for (Tap& tap : all) {
      tap.weight = kept_weight(tap, size).value();
      total = total + Term(b_, tap.weight);
    }
    for (Tap& tap : all) tap.weight = (Term(b_, tap.weight) / total).value();
    return all;
  }

  Value* read_at(Value* x, const Term& at, const Change& change) const {
    const Int size = x->dim(change.axis);
    if (filter_ == kNearest) return b_.take(x, clamped_index(b_, nearest(at), size), change.axis);
    return node_.int_attribute("antialias", 0) != 0
               ? resample_stacked(b_, x, change.axis, antialiased_taps(at, change, size))
               : resample(b_, x, change.axis, taps(at, size));
  }

  Value* resize_axis(Value* x, const Change& change, int64_t i) const {
    const Int size = x->dim(change.axis);
    const Term at = source_positions(change, size, i);
    const Term y(b_, read_at(x, at, change));
    if (mapping_ != kCrop) return y.value();
    const Term is_inside(b_,
                         b_.unsqueeze((at >= 0)(Fn::logical_and, at <= number(size - 1)).value(),
                                      axes_between(1, x->rank() - change.axis)));
    return where(is_inside, y, node_.float_attribute("extrapolation_value", 0)).value();
  }

  Builder& b_;
  const OnnxNode& node_;
  bool is_old_;
  Filter filter_;
  Mapping mapping_;
  Axes axes_;
};

}  // namespace

Converters resize_converters() {
  return {
      {"Resize",
       [](Builder& b, const OnnxNode& node) -> Outputs {
         return Resizer(b, node, node.opset() < 11).run();
       }},
      {"Upsample",
       [](Builder& b, const OnnxNode& node) -> Outputs { return Resizer(b, node, true).run(); }},
  };
}

}  // namespace anyshape::onnx
