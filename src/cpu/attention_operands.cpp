#include "cpu/attention_operands.h"

#include <algorithm>

#include "base/error.h"

namespace anyshape::cpu {
namespace {

Layout as_padded(Layout layout, const Type& padded) {
  layout.type = padded;
  layout.strides[0] = 0;
  return layout;
}

}  // namespace

Layout padded_layout(const Job& job, const Value* x) {
  return x->made_by<Unpack>() != nullptr ? as_padded(job.layout_of(x->operand(0)), x->type())
                                         : job.layout_of(x);
}

Layout padded_result(const Job& job, const AttentionParts& parts) {
  return job.body->outputs()[0]->made_by<Pack>() != nullptr
             ? as_padded(job.result, parts.second->output()->type())
             : job.result;
}

AttentionExtents::AttentionExtents(const AttentionParts& parts, const Job& job, SizeProgram& sizes,
                                   Loops& loops) {
  if (parts.ranges != nullptr) ranges_.emplace(job.layout_of(parts.ranges), loops);
  const int64_t last = parts.scores->rank() - 1;
  const std::array<const Value*, 4> sides{parts.queries(), parts.keys(), parts.values(),
                                          job.body->outputs()[0]};
  bool fits = true;
  for (size_t i = 0; i < sides.size(); ++i) {
    const Node* node = sides[i]->node();
    const auto* repack = node != nullptr ? dynamic_cast<const Repack*>(&node->op()) : nullptr;
    if (repack == nullptr) continue;
    fits &= repack->axis == (i == 1 ? last : last - 1) && node->input(1) == parts.spans &&
            (i == 3) == (node->as<Pack>() != nullptr);
    packed_rows_[i] = sizes.size((i == 3 ? sides[i] : node->input(0))->dim(repack->axis));
  }
  if (!fits || packed_rows_[0].has_value() != packed_rows_[3].has_value())
    fail("No CPU kernel runs this attention.");
  if (parts.spans == nullptr) return;

  const Layout& layout = job.layout_of(parts.spans);
  Shape strides(last + 1, 0);
  strides[0] = layout.strides[0];
  spans_.emplace(layout, loops.add(layout.offset, parts.scores->shape(), strides));
  span_stride_ = sizes.address(layout.strides[1]);
}

std::vector<Loops::Stream> AttentionExtents::streams() const {
  return spans_ ? std::vector{spans_->stream()} : std::vector<Loops::Stream>();
}

AttentionExtents::Example AttentionExtents::example(const Block& head) const {
  const Frame& frame = head.frame;
  Example example{{0, head.loops.rows(frame)}, {0, head.loops.columns(frame)}};
  if (!spans_) return example;
  const auto* fields = reinterpret_cast<const int64_t*>(
      spans_->address(frame, head.locate(spans_->stream()).offset));
  const Span span{fields[0], fields[frame[span_stride_]], fields[2 * frame[span_stride_]]};
  for (size_t i = 0; i < packed_rows_.size(); ++i) {
    const int64_t length = i == 1 || i == 2 ? example.keys.end : example.queries.end;
    if (const std::optional<Slot>& rows = packed_rows_[i]) span.check(length, frame[*rows]);
  }
  const int64_t shift = span.row - span.begin;
  if (packed_rows_[0]) example.queries = {span.begin, span.end};
  if (packed_rows_[1] || packed_rows_[2]) example.keys = {span.begin, span.end};
  example.query_shift = packed_rows_[0] ? shift : 0;
  example.key_shift = packed_rows_[1] ? shift : 0;
  example.value_shift = packed_rows_[2] ? shift : 0;
  return example;
}

void AttentionExtents::cover(const Block& block, Range& seen) const {
  const Access& ranges = ranges_.value();
  const Loops::Cursor at = block.locate(ranges.stream());
  const auto* range = reinterpret_cast<const int64_t*>(ranges.address(block.frame, at.offset));
  for (int64_t row = 0; row < (at.row_stride == 0 ? 1 : block.rows); ++row, range += at.row_stride)
    seen = {std::min(seen.begin, range[0]), std::max(seen.end, range[at.column_stride])};
}

}  // namespace anyshape::cpu
