// Pooling over boxes in images. How many elements a box covers comes from data, so a loop takes
// one box at a time and none pays for the size of another.
#include "frontend/onnx/ops/region_pooling.h"

#include "frontend/onnx/ops/expect.h"
#include "ir/compose/control_flow.h"
#include "ir/compose/resample.h"
#include "ir/index_map.h"

namespace anyshape::onnx {
namespace {

using sym::Int;
using Values = std::vector<Value*>;

/// One box, in the coordinates of the image.
struct Box {
  Builder& b;
  Value* images;  // [batch, height, width, channels]
  Value* image;   // The number of this box's.
  Value* corners;

  /// Axis 0 is the vertical one, although the corners give it second.
  Term start(int64_t axis) const { return {b, b.view(corners, {}, {1 - axis})}; }
  Term end(int64_t axis) const { return {b, b.view(corners, {}, {3 - axis})}; }
  const Int& size(int64_t axis) const { return images->dim(1 + axis); }
  Term limit(int64_t axis) const { return {b, b.size(size(axis), corners->dtype())}; }

  /// 0, 1, ... in the type of the coordinates.
  Term count_up(const Int& count) const { return Term(b, b.iota(count)).to(corners->dtype()); }
  Int whole(const Term& x) const { return max(b.sizes_of(x.to(DType::i64).value())[0], 0); }
  /// Puts [samples, bins] for one axis among [rows, columns, bins down, bins across, channels].
  Term spread(const Term& x, int64_t axis) const {
    return {b, b.unsqueeze(x.value(), {1 - axis, 3 - axis, 4})};
  }
  /// The elements at positions [samples, bins], which are moved inside the image.
  Term read(Value* rows, Value* columns) const {
    const auto index = [&](Value* at, int64_t axis) {
      return spread({b, clamped_index(b, at, size(axis))}, axis).value();
    };
    const Shape shape{rows->dim(0), columns->dim(0), rows->dim(1), columns->dim(1), images->dim(3)};
    return {b, b.gather(images, shape, {0, 0, 0, index_symbol(4)},
                        {image, index(rows, 0), index(columns, 1), nullptr})};
  }
};

/// `pool` gives [1, 1, bins down, bins across, channels] for one box.
Value* pool_boxes(Builder& b, const OnnxNode& node, Value* corners, Value* image_numbers,
                  const Shape& bins, const std::function<Term(const Box&)>& pool) {
  Value* x = expect_rank(node.term(0).value(), 4, "images");
  const Int count = corners->dim(0);
  b.require(bins[0] > 0 && bins[1] > 0, "cannot pool into {} by {} bins", bins);
  // Looking each number up is what checks it.
  Value* checked = b.take(b.iota(x->dim(0)), image_numbers, 0, false);
  Value* scaled =
      b.apply(Fn::mul, b.cast(corners, x->dtype()), node.float_attribute("spatial_scale", 1));
  const Values results =
      repeat(b, b.size(count > 0, DType::boolean), {b.scalar(0, DType::i64)},
             {b.move_axis(x, 1, 3), checked, scaled}, [&](Builder& inner, const Values& v) {
               const Box box{inner, v[1], inner.take(v[2], v[0], 0), inner.take(v[3], v[0], 0)};
               const Term next = Term(inner, v[0]) + 1;
               return Values{(next < Term(inner, inner.size(v[2]->dim(0)))).value(), next.value(),
                             pool(box).value()};
             });
  Value* y = b.reshape(results.back(), {count, bins[0], bins[1], x->dim(1)});
  return b.cast(b.move_axis(y, 3, 1), node.input(0)->dtype());
}

struct Alignment {
  bool is_centered;  // Whether coordinates name the middle of a pixel, and boxes may be thin.
  int64_t samples;   // In each bin along each axis, or else about one for each pixel.
};

/// The taps [samples, bins] along one axis.
std::vector<Tap> aligned_taps(const Box& box, int64_t axis, const Int& bins, Alignment how) {
  Builder& b = box.b;
  const double shift = how.is_centered ? 0.5 : 0;
  const Term start = box.start(axis) - shift;
  const Term length = box.end(axis) - shift - start;
  const Term bin =
      (how.is_centered ? length : length(Fn::max, 1)) / Term(b, b.size(bins, start->dtype()));
  const Int samples = how.samples > 0 ? how.samples : box.whole(bin(Fn::ceil));
  const Term within = (box.count_up(samples) + 0.5) * bin / Term(b, b.size(samples, bin->dtype()));
  const Term at = start + box.count_up(bins) * bin + Term(b, b.unsqueeze(within.value(), {1}));
  const Term is_outside = (at < -1)(Fn::logical_or, at > box.limit(axis));
  std::vector<Tap> taps = linear_taps(b, at(Fn::max, 0)(Fn::min, box.limit(axis) - 1).value());
  for (Tap& tap : taps) tap.weight = where(is_outside, 0, Term(b, tap.weight)).value();
  return taps;
}

/// `fn` is add for the mean. The maximum is over the weighted taps, as the specification has it.
Term align_box(const Box& box, const Shape& bins, Alignment how, Fn fn) {
  Builder& b = box.b;
  const std::vector<Tap> rows = aligned_taps(box, 0, bins[0], how);
  const std::vector<Tap> columns = aligned_taps(box, 1, bins[1], how);
  std::optional<Term> samples;
  for (const Tap& row : rows) {
    for (const Tap& column : columns) {
      const Term tap = box.spread({b, row.weight}, 0) * box.spread({b, column.weight}, 1) *
                       box.read(row.position, column.position);
      samples = samples ? (*samples)(fn, tap) : tap;
    }
  }
  const Int count = (*samples)->dim(0) * (*samples)->dim(1);
  const Term pooled(b, b.reduce(fn, samples->value(), {0, 1}));
  return fn == Fn::add ? pooled / Term(b, b.size(max(count, 1), pooled->dtype()))
                       : where(Term(b, b.size(count > 0, DType::boolean)), pooled, 0);
}

struct Cells {
  Term positions;  // [cells, bins]. A bin with fewer cells than the largest repeats its last.
  Term is_filled;  // [1, bins]
};

Cells covered_cells(const Box& box, int64_t axis, const Int& bins) {
  Builder& b = box.b;
  const auto rounded = [](const Term& x) {
    const Term whole = x(Fn::trunc);
    return whole + ((x - whole) * 2)(Fn::trunc);  // A half goes away from zero.
  };
  const Term start = rounded(box.start(axis));
  const Term bin =
      (rounded(box.end(axis)) - start + 1)(Fn::max, 1) / Term(b, b.size(bins, start->dtype()));
  const auto inside = [&](const Term& at) {
    return Term(b, b.unsqueeze((at + start)(Fn::max, 0)(Fn::min, box.limit(axis)).value(), {0}));
  };
  const Term first = inside((box.count_up(bins) * bin)(Fn::floor));
  const Term end = inside(((box.count_up(bins) + 1) * bin)(Fn::ceil));
  const Int most = box.whole({b, b.reduce(Fn::max, (end - first).value(), {1})});
  const Term steps(b, b.unsqueeze(box.count_up(most).value(), {1}));
  return {(first + steps)(Fn::min, end - 1), first < end};
}

Term max_of_box(const Box& box, const Shape& bins) {
  const Cells rows = covered_cells(box, 0, bins[0]);
  const Cells columns = covered_cells(box, 1, bins[1]);
  const Term cells = box.read(rows.positions.value(), columns.positions.value());
  return where(box.spread(rows.is_filled, 0)(Fn::logical_and, box.spread(columns.is_filled, 1)),
               Term(box.b, box.b.reduce(Fn::max, cells.value(), {0, 1})), 0);
}

}  // namespace

Outputs convert_roi_align(Builder& b, const OnnxNode& node) {
  Value* numbers = expect_rank(node.input(2), 1, "batch_indices");
  Value* corners = expect_shape(b, node.input(1), {numbers->dim(0), 4}, "boxes");
  const Shape bins{node.int_attribute("output_height", 1), node.int_attribute("output_width", 1)};
  const Alignment how{node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                                        {"half_pixel", "output_half_pixel"}) == 0,
                      node.int_attribute("sampling_ratio", 0)};
  const Fn fn = node.choice("mode", {"avg", "max"}) == 0 ? Fn::add : Fn::max;
  return pool_boxes(b, node, corners, numbers, bins,
                    [&](const Box& box) { return align_box(box, bins, how, fn); });
}

Outputs convert_max_roi_pool(Builder& b, const OnnxNode& node) {
  const std::vector<Value*> parts = b.split(expect_rank(node.input(1), 2, "boxes"), 1, {1, 4});
  const Shape bins = node.ints("pooled_shape", 2, 0);
  return pool_boxes(b, node, parts[1], b.cast(b.squeeze(parts[0], {1}), DType::i64), bins,
                    [&](const Box& box) { return max_of_box(box, bins); });
}

}  // namespace anyshape::onnx
