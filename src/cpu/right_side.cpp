#include "cpu/right_side.h"

#include <bit>

#include "base/error.h"
#include "ir/ops/matmul.h"

namespace anyshape::cpu {
namespace {

constexpr int64_t kWord = sizeof(float);
using Runs = std::array<int64_t, RightSide::kMaxRuns>;

/// Calls `multiply(first, count)` for each part of the depth, once `product` points at it. An empty
/// depth has one part.
template <class Multiply>
void for_each_part(const Frame& frame, const LeftMatrix& left, int64_t most, Product& product,
                   Multiply multiply) {
  Runs runs;
  const Finish finish = product.finish;
  for (int64_t first = 0; first == 0 || first < left.depth(frame);) {
    const int64_t count = left.select_depth(frame, first, most, runs, product);
    product.accumulate = first > 0;
    product.finish = first + count >= left.depth(frame) ? finish : Finish();
    multiply(first, count);
    first += std::max<int64_t>(count, 1);
  }
}

/// Parts of a long run that are about equal, and a multiple of every packing's group.
int64_t even_part(const Frame& frame, const LeftMatrix& left) {
  const int64_t run = left.run_length(frame);
  return run <= RightSide::kMaxSteps
             ? RightSide::kMaxSteps
             : round_up(ceil_div(run, ceil_div(run, RightSide::kMaxSteps)), 8);
}

/// A matrix that each call computes.
class Computed final : public RightSide {
 public:
  Computed(const Layout& layout, const KernelContext& context, Loops& loops)
      : simd_(context.simd), matrix_(layout, context.sizes, simd_, loops) {}

  std::vector<Loops::Stream> streams() const override { return {matrix_.stream()}; }

  void multiply(const Block& block, const LeftMatrix& left, int64_t column, Product product,
                const Upcoming& /*after*/, std::byte* scratch) const override {
    for_each_part(block.frame, left, even_part(block.frame, left), product,
                  [&](int64_t first, int64_t count) {
                    product.b = matrix_.pack(block, first, count, column, block.columns,
                                             reinterpret_cast<float*>(scratch));
                    simd_.multiply(product);
                  });
  }

 private:
  const Simd& simd_;
  RightMatrix matrix_;
};

/// Panels that were packed when the model was compiled.
class Weights final : public RightSide {
 public:
  Weights(const Node& matmul, const KernelContext& context)
      : kernels_{context.simd.multiply},
        panels_(dense_operand(matmul, 1, context)),
        columns_(matmul.output()->dim(-1).constant().value()) {
    const auto* narrow = matmul.as<NarrowLinear>();
    if (narrow == nullptr) return;
    const PackingInfo& packing = narrow->packing();
    kernels_ = context.simd.packed(packing.packing);
    is_int16_ = packing.packing == Packing::int16;
    takes_whole_depth_ = packing.packing == Packing::integer_blocks;
    const Layout& left = context.job.layout_of(matmul.input(0));
    if (takes_whole_depth_ &&
        (!left.strides.back().is(1) || std::ssize(left.strides) != matmul.input(0)->rank()))
      fail("No CPU kernel runs this matmul.");
    group_steps_ = packing.group_depth / packing.word_depth;
    form_.group_stride = packing.group_bytes;
    if (narrow->block == 0) return;
    parameters_ = dense_operand(matmul, 2, context);
    form_.block_shift = std::countr_zero<uint64_t>(narrow->block / packing.group_depth);
    form_.block_bytes = packing.parameter_bytes;
  }

  void multiply(const Block& block, const LeftMatrix& left, int64_t column, Product product,
                const Upcoming& after, std::byte* scratch) const override {
    const Frame& frame = block.frame;
    if (left.element_size() == 1 && !left.has_whole_words(frame))
      return multiply_copies(frame, left, column, product, after, scratch);
    if (takes_whole_depth_) {
      std::array<int64_t, 1> run{};
      select(frame, column, 0, left.select_depth(frame, 0, INT64_MAX, run, product), after,
             product);
      return kernels_.multiply(product);
    }
    const int64_t per_step = kWord / left.element_size();
    const int64_t most =
        is_int16_ ? NarrowLinear::kInt16Block / 2 : even_part(frame, left) * per_step;
    const bool can_pair = kernels_.make_pairs != nullptr && left.has_contiguous_runs(frame) &&
                          left.run_length(frame) % 2 == 0;
    for_each_part(frame, left, most, product, [&](int64_t first, int64_t count) {
      product.depth /= per_step;
      product.a_step *= per_step;
      select(frame, column, first / per_step, count / per_step, after, product);
      if (can_pair) return multiply_pairs(product, scratch);
      if (kernels_.unpack == nullptr) return kernels_.multiply(product);
      const int64_t skipped = first % group_steps_;
      if (product.rows <= kernels_.few_rows && skipped == 0 && product.depth % group_steps_ == 0)
        return kernels_.multiply_few(product);
      const int64_t groups = ceil_div(skipped + count, group_steps_);
      kernels_.unpack(reinterpret_cast<float*>(scratch), product.b, groups, product.columns);
      product.b = {scratch + skipped * Panels::kRowBytes,
                   groups * group_steps_ * Panels::kRowBytes};
      kernels_.multiply(product);
    });
  }

 private:
  struct Operand {
    size_t buffer = 0;
    Slot panel_bytes{};
  };

  static Operand dense_operand(const Node& matmul, size_t index, const KernelContext& context) {
    const Layout& layout = context.job.layout_of(matmul.input(index));
    if (!layout.is_dense()) fail("No CPU kernel runs this matmul.");
    const Shape& shape = layout.type.shape;
    return {layout.buffer, context.sizes.size(product(axes(shape, 1, std::ssize(shape))) *
                                              size_of(layout.type.dtype))};
  }

  /// Points the product at the groups that hold these steps, and at what follows them.
  void select(const Frame& frame, int64_t column, int64_t first, int64_t count,
              const Upcoming& after, Product& product) const {
    const std::byte* data = frame.buffers[panels_.buffer];
    Panels& b = product.b = form_;
    b.stride = frame[panels_.panel_bytes];
    b.first_group = first / group_steps_;
    b.data = data + column / kMaxLanes * b.stride + b.first_group * b.group_stride;
    if (parameters_) {
      b.parameter_stride = frame[parameters_->panel_bytes];
      b.parameters = frame.buffers[parameters_->buffer] + column / kMaxLanes * b.parameter_stride;
    }
    const int64_t bytes = ceil_div(count, group_steps_) * b.group_stride;
    const int64_t next_column = column + kTaskColumns < columns_ ? column + kTaskColumns : 0;
    const bool is_last = b.first_group * b.group_stride + bytes >= b.stride;
    product.next = {is_last ? data + next_column / kMaxLanes * b.stride : b.data + bytes, b.stride,
                    bytes};
    if (is_last && after.data != nullptr)
      product.next = {after.data, after.stride, std::min(after.stride, bytes)};
  }

  /// Points the product at rows of words that lie `pitch` apart in `scratch`.
  static void use_copy(Product& product, const std::byte* scratch, int64_t words, int64_t pitch,
                       std::span<int64_t> rows) {
    for (int64_t row = 0; row < product.rows; ++row) rows[row] = row * pitch;
    product.a = scratch;
    product.a_rows = rows.data();
    product.a_runs = Product::kOneRun;
    product.a_step = kWord;
    product.depth = words;
  }

  /// Rounds the left side to bfloat16, so few rows at a time that they stay in the nearest cache.
  void multiply_pairs(const Product& whole, std::byte* scratch) const {
    constexpr int64_t kRows = 8 * Product::kRows;
    std::array<int64_t, kRows> rows;
    const int64_t count = whole.depth * std::ssize(whole.a_runs);
    const int64_t pitch = round_up(2 * count, kAlignment) + kAlignment;
    for (int64_t first = 0; first < whole.rows; first += kRows) {
      Product part = whole;
      part.rows = std::min(kRows, whole.rows - first);
      part.c += first * whole.c_row_stride;
      part.finish.skip_rows(first);
      if (first > 0) part.next = {};
      for (int64_t row = 0; row < part.rows; ++row) {
        std::byte* to = scratch + row * pitch;
        for (const int64_t run : whole.a_runs) {
          kernels_.make_pairs(
              to, reinterpret_cast<const float*>(whole.a + whole.a_rows[first + row] + run),
              whole.depth);
          to += 2 * whole.depth;
        }
      }
      use_copy(part, scratch, count / 2, pitch, rows);
      kernels_.multiply_pairs(part);
    }
  }

  /// For bytes that do not lie in whole words.
  void multiply_copies(const Frame& frame, const LeftMatrix& left, int64_t column,
                       const Product& whole, const Upcoming& after, std::byte* scratch) const {
    constexpr int64_t kPitch = kMaxSteps * kWord;
    std::array<int64_t, kTaskRows> rows;
    for (int64_t first = 0; first == 0 || first < left.depth(frame); first += kPitch) {
      // The bytes past the end meet weights of 0.
      const int64_t count = std::min(kPitch, left.depth(frame) - first);
      left.copy(frame, {whole.a_rows, static_cast<size_t>(whole.rows)}, first, count,
                {scratch, kPitch});
      Product part = whole;
      part.accumulate = first > 0;
      if (first + count < left.depth(frame)) part.finish = {};
      use_copy(part, scratch, ceil_div(count, kWord), kPitch, rows);
      select(frame, column, first / kWord, part.depth, after, part);
      kernels_.multiply(part);
    }
  }

  PackedKernels kernels_;
  Operand panels_;
  std::optional<Operand> parameters_;
  int64_t columns_;
  Panels form_{};  // What is the same in every call.
  int64_t group_steps_ = 1;
  bool is_int16_ = false;
  bool takes_whole_depth_ = false;
};

}  // namespace

std::unique_ptr<RightSide> make_right_side(const Node& matmul, const KernelContext& context,
                                           Loops& loops) {
  if (matmul.as<MatMul>() == nullptr) return std::make_unique<Weights>(matmul, context);
  if (matmul.output()->dtype() != DType::f32)
    fail("No CPU kernel multiplies {} matrices.", name(matmul.output()->dtype()));
  return std::make_unique<Computed>(context.job.layout_of(matmul.input(1)), context, loops);
}

}  // namespace anyshape::cpu
