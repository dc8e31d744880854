// Spectra, and the features that are made from sounds and from tokens.
#include "frontend/onnx/ops/axis_lists.h"
#include "frontend/onnx/ops/ngrams.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/fourier.h"
#include "ir/index_map.h"

namespace anyshape::onnx {
namespace {

using sym::Int;

Int size_input(Builder& b, const OnnxNode& node, size_t index) {
  return b.sizes_of(node.scalar(index).value())[0];
}

/// The last axis of `x` holds a real part, and perhaps an imaginary one.
Signal split_parts(Builder& b, Value* x) {
  const int64_t last = x->rank() - 1;
  const Int count = x->dim(last);
  b.require(count >= 1 && count <= 2, "needs 1 or 2 parts for each number, but got {}", {count});
  const auto part = [&](const Int& at) { return b.squeeze(b.slice(x, last, at, 1), {last}); };
  if (b.facts().proves(count == 1)) return {part(0)};
  return {part(0), where(Term(b, b.size(count)) > 1, Term(b, part(count - 1)), 0).value()};
}

Int dft_axis(Builder& b, const OnnxNode& node) {
  const int64_t rank = node.input(0)->rank();
  Int axis = node.opset() < 20 ? node.int_attribute("axis", 1) : -2;
  if (node.optional_input(2) != nullptr) axis = size_input(b, node, 2);
  b.require(axis >= -rank && axis < rank - 1 && axis != -1,
            "cannot transform axis {} of {}, of which the last holds the parts of a number",
            {axis, rank});
  return b.shorten(select(axis < 0, axis + rank, axis));
}

/// The dims as [outer, size, inner], where `size` is that of an axis that each call may choose.
Shape around_axis(Builder& b, const Shape& shape, const Int& axis) {
  Int outer = 1;
  Int inner = 1;
  for (int64_t other = 0; other < std::ssize(shape); ++other) {
    outer = outer * b.shorten(select(axis > other, shape[other], 1));
    inner = inner * b.shorten(select(axis < other, shape[other], 1));
  }
  Int size = shape[0];
  for (int64_t other = 1; other < std::ssize(shape); ++other)
    size = select(axis == other, shape[other], size);
  return {outer, b.shorten(size), inner};
}

Outputs convert_dft(Builder& b, const OnnxNode& node) {
  Value* x = node.input(0);
  if (x->rank() < 2) fail("It needs an axis for the signal and one for the parts of a number.");
  const bool inverse = node.int_attribute("inverse", 0) != 0;
  const bool one_sided = node.int_attribute("onesided", 0) != 0;
  const Int axis = dft_axis(b, node);
  Shape shape = axes(x->shape(), 0, x->rank() - 1);
  const Shape around = around_axis(b, shape, axis);
  Int length = inverse && one_sided ? 2 * (around[1] - 1) : around[1];
  if (node.optional_input(1) != nullptr) length = size_input(b, node, 1);

  const Signal signal =
      split_parts(b, b.move_axis(b.reinterpret(x, concatenated(around, {x->dim(-1)})), 1, 2));
  Value* y = inverse ? (one_sided ? inverse_real_fourier : inverse_fourier)(b, signal, length)
                     : fourier(b, signal, length, one_sided ? floor_div(length, 2) + 1 : length);
  for (int64_t other = 0; other < std::ssize(shape); ++other)
    shape[other] = for_axis(b, other, {axis}, {y->dim(2)}, shape[other]);
  return b.reinterpret(b.move_axis(b.cast(y, x->dtype()), 2, 1), concatenated(shape, {y->dim(3)}));
}

Int frame_length(Builder& b, const OnnxNode& node) {
  const Value* window = node.optional_input(2);
  if (window != nullptr && window->rank() != 1) fail("Its window must be a vector.");
  if (node.optional_input(3) == nullptr)
    return window != nullptr ? window->dim(0) : node.input(0)->dim(1);
  Int length = size_input(b, node, 3);
  if (window != nullptr) {
    b.require(window->dim(0) == length, "has a window of {} for frames of {}",
              {window->dim(0), length});
  }
  return length;
}

Outputs convert_stft(Builder& b, const OnnxNode& node) {
  Value* x = node.term(0).value();
  // PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime allows it.
  if (x->rank() == 2) x = b.unsqueeze(x, {2});
  if (x->rank() != 3) fail("It needs a signal of the shape [batch, samples, 1 or 2].");
  const Int step = size_input(b, node, 1);
  const Int length = frame_length(b, node);
  b.require(step >= 1, "cannot step by {} samples", {step});
  b.require(length >= 1 && length <= x->dim(1), "cannot take frames of {} from {} samples",
            {length, x->dim(1)});
  const Int count = b.shorten(floor_div(x->dim(1) - length, step) + 1);
  const auto frames = [&](Value* part) -> Value* {
    if (part == nullptr) return nullptr;
    const Term all(b, b.view(part, {x->dim(0), count, length},
                             {index_symbol(0), index_symbol(1) * step + index_symbol(2)}));
    return (node.optional_input(2) != nullptr ? all * node.term(2) : all).value();
  };
  const Signal signal = split_parts(b, x);
  const Int bins = node.int_attribute("onesided", 1) != 0 ? floor_div(length, 2) + 1 : length;
  return b.cast(fourier(b, {frames(signal.real), frames(signal.imaginary)}, length, bins),
                node.input(0)->dtype());
}

/// The frequency bins at which the triangles start, peak and end.
Term mel_corners(Builder& b, const OnnxNode& node, const Int& count, const Int& length) {
  const auto real = [&](const Int& size) { return Term(b, b.size(size, DType::f64)); };
  const auto bin_of = [&](const Term& hertz) {
    return (real(length + 1) * hertz / node.scalar(2).to(DType::f64))(Fn::floor);
  };
  const auto mel_of = [](const Term& hertz) { return 2595 * (1 + hertz / 700)(Fn::log10); };
  const Term low = node.scalar(3).to(DType::f64);
  const Term high = node.scalar(4).to(DType::f64);
  const Term fits = (low >= 0)(Fn::logical_and, low <= high)(
      Fn::logical_and, bin_of(high) <= real(floor_div(length, 2)));
  b.require(b.condition_of(fits.value()), "needs edges in order from 0 to half the sample rate");
  // The operator's definition takes `count` steps, and so stops one short of the upper edge.
  const Term step = (mel_of(high) - mel_of(low)) / real(count);
  const Term mels = mel_of(low) + Term(b, b.iota(count)).to(DType::f64) * step;
  return bin_of(700 * (mels.number(10)(Fn::pow, mels / 2595) - 1));
}

Outputs convert_mel_weight_matrix(Builder& b, const OnnxNode& node) {
  const Int bands = size_input(b, node, 0);
  const Int length = size_input(b, node, 1);
  const Int rate = size_input(b, node, 2);
  b.require(bands >= 0 && length >= 0 && rate > 0,
            "cannot make {} bands for {} points at a sample rate of {}", {bands, length, rate});
  Value* corners = mel_corners(b, node, bands + 2, length).value();
  const Term start(b, b.slice(corners, 0, 0, bands));
  const Term peak(b, b.slice(corners, 0, 1, bands));
  const Term end(b, b.slice(corners, 0, 2, bands));
  const Term bin = Term(b, b.unsqueeze(b.iota(floor_div(length, 2) + 1), {1})).to(DType::f64);
  // A side of no width has the slope infinity, which leaves only the peak.
  const Term side = where(bin < peak, (bin - start) / (peak - start), (end - bin) / (end - peak));
  return where(bin(Fn::equal, peak), 1, side(Fn::max, 0))
      .to(to_dtype(node.int_attribute("output_datatype", 1)));
}

}  // namespace

Converters signal_converters() {
  return {
      {"DFT", convert_dft},
      {"MelWeightMatrix", convert_mel_weight_matrix},
      {"STFT", convert_stft},
      {"TfIdfVectorizer", convert_tf_idf},
  };
}

}  // namespace anyshape::onnx
