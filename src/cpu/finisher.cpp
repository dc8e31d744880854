#include "cpu/finisher.h"

#include <algorithm>

#include "ir/ops/elementwise.h"

namespace anyshape::cpu {
namespace {

/// The node that reads the value, if nothing else does.
const Node* only_reader(const Graph& body, const Value* x) {
  const Node* reader = nullptr;
  int64_t uses = 0;
  for (const auto& node : body.nodes()) {
    const int64_t count = std::ranges::count(node->inputs(), x);
    if (count > 0) reader = node.get();
    uses += count;
  }
  return uses == 1 ? reader : nullptr;
}

bool is_one_row(const Layout& layout) {
  for (size_t axis = 0; axis + 1 < layout.strides.size(); ++axis) {
    if (!layout.strides[axis].is(0) && !layout.type.shape[axis].is(1)) return false;
  }
  return true;
}
bool has_dense_rows(const Layout& layout) { return layout.strides.back().is(1); }
bool is_by_column(const Layout& layout) { return is_one_row(layout) && has_dense_rows(layout); }
bool is_by_row(const Layout& layout) { return layout.strides.back().is(0); }
bool is_scalar(const Layout& layout) { return is_one_row(layout) && is_by_row(layout); }

}  // namespace

Finisher::Finisher(const Node& matmul, const KernelContext& context) : value_(matmul.output()) {
  // It works on whole vectors.
  if (value_->dim(-1).constant().value_or(1) % kMaxLanes != 0) return;
  const Job& job = context.job;
  const int64_t row_axes = value_->rank() - 1;
  const auto take = [&](Fn fn, DType dtype, bool (*fits)(const Layout&)) -> const Layout* {
    const Node* next = only_reader(*job.body, value_);
    const auto* map = next != nullptr ? next->as<Elementwise>() : nullptr;
    if (map == nullptr || map->fn != fn || value_->dtype() != dtype) return nullptr;
    const bool is_first = next->input(0) == value_;
    const Value* other = next->input(is_first ? 1 : 0);
    // The order of a maximum's operands decides the sign of a 0.
    if (other->node() != nullptr || !fits(job.layout_of(other)) || (!is_first && fits == is_scalar))
      return nullptr;
    value_ = next->output();
    return &job.layout_of(other);
  };
  const auto place = [&](const Layout* layout) {
    return layout != nullptr
               ? std::optional(Place{layout->buffer, context.sizes.address(layout->offset)})
               : std::nullopt;
  };
  const auto matrix = [&](const Layout* layout) {
    return layout != nullptr ? std::optional(LeftMatrix(*layout, row_axes, context.sizes))
                             : std::nullopt;
  };

  offsets_ = place(take(Fn::add, DType::i32, is_by_column));
  const Node* next = only_reader(*job.body, value_);
  converts_ = next != nullptr && next->as<Cast>() != nullptr && value_->dtype() == DType::i32 &&
              next->output()->dtype() == DType::f32;
  if (converts_) value_ = next->output();
  column_scales_ = place(take(Fn::mul, DType::f32, is_by_column));
  row_scales_ = matrix(take(Fn::mul, DType::f32, is_by_row));
  bias_ = place(take(Fn::add, DType::f32, is_by_column));
  read_ = matrix(take(Fn::add, DType::f32, has_dense_rows));
  adds_ = read_.has_value();
  least_ = place(take(Fn::max, DType::f32, is_scalar));
  most_ = place(take(Fn::min, DType::f32, is_scalar));
  const auto is_whole = [&](const Layout& layout) {
    return same(layout.type.shape, value_->shape()) && has_dense_rows(layout) &&
           size_of(layout.type.dtype) == sizeof(float);
  };
  if (is_whole(job.result)) result_ = matrix(&job.result);
  for (const Layout& operand : job.operands) {
    const bool is_left = &operand == &job.layout_of(matmul.input(0));
    if (!read_ && !is_left && is_whole(operand) && !is_one_row(operand)) read_ = matrix(&operand);
  }
  is_complete_ = result_ && value_ == job.body->outputs()[0];
  finishes_ = result_ || value_ != matmul.output();
}

void Finisher::attach(const Frame& frame, int64_t row, int64_t column, Rows& rows,
                      Product& product) const {
  if (!finishes_) return;
  const auto at = [&](const std::optional<Place>& place, int64_t first) {
    return place ? reinterpret_cast<const float*>(frame.buffers[place->buffer]) +
                       frame[place->offset] + first
                 : nullptr;
  };
  const auto list = [&](const std::optional<LeftMatrix>& matrix, std::span<int64_t> offsets,
                        int64_t first) {
    if (!matrix) return ListedRows();
    matrix->list_rows(frame, row, offsets.first(product.rows));
    return ListedRows{matrix->data(frame) + first * matrix->element_size(), offsets.data()};
  };
  const ListedRows written = list(result_, rows[0], column);
  const ListedRows read = list(read_, rows[2], column);
  product.finish = {.result = written,
                    .offsets = reinterpret_cast<const int32_t*>(at(offsets_, column)),
                    .converts = converts_,
                    .column_scales = at(column_scales_, column),
                    .row_scales = list(row_scales_, rows[1], 0),
                    .bias = at(bias_, column),
                    .addend = adds_ ? read : ListedRows(),
                    .least = at(least_, 0),
                    .most = at(most_, 0),
                    .written = written,
                    .read = read};
  if (is_complete_) return;
  for (int64_t i = 0; i < product.rows; ++i)
    rows[3][i] = i * product.c_row_stride * int64_t{sizeof(float)};
  product.finish.result = {reinterpret_cast<std::byte*>(product.c), rows[3].data()};
}

void run_epilogue(const TileProgram& epilogue, const Access& result, const Block& whole,
                  int64_t row, int64_t count, int64_t column, const Tile& sums,
                  std::byte* scratch) {
  const int64_t height = kTileElements / padded(whole.columns);
  for_each_block(whole, row, count, column, height, [&](const Block& block, int64_t done) {
    const Tile given{sums.row(done), sums.row_stride};
    result.store(block, epilogue.run(block, scratch, given, result.in_place(block)), block.columns);
  });
}

}  // namespace anyshape::cpu
