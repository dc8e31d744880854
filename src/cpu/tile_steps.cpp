#include "cpu/tile_steps.h"

#include <algorithm>
#include "base/error.h"
#include "base/strided.h"
#include "cpu/indexed_access.h"
#include "cpu/thread_pool.h"
#include "ir/ops.h"

namespace anyshape::cpu {
namespace {

/// Repeats the first element of a row over its splat.
void spread(std::byte* row, int64_t size) { copy_row(row, row, 0, kMaxLanes, size); }

TileStep::Run load_step(const Access& access) {
  return [access](const Block& block, const Tile*, const Target& target) {
    return access.load(block, target);
  };
}

TileStep::Run size_step(const Size& size, SizeProgram& sizes) {
  return [slot = sizes.size(size.value), is_real = size.value.is_real(), dtype = size.dtype](
             const Block& block, const Tile*, const Target& target) {
    const Tile tile = target.make(block, size_of(dtype), true, true);
    Size::store(block.frame[slot], is_real, dtype, tile.data);
    spread(tile.data, size_of(dtype));
    return tile;
  };
}

/// A seed is never fused, so this runs once.
Tile seed_step(const Block& block, const Tile* /*operands*/, const Target& target) {
  const Tile tile = target.make(block, sizeof(uint64_t), true, true);
  std::fill_n(tile.row<uint64_t>(0), kMaxLanes, Seed::draw());
  return tile;
}

TileStep::Run iota_step(Loops::Stream stream) {
  return [stream](const Block& block, const Tile*, const Target& target) {
    const Loops::Cursor at = block.locate(stream);
    const Tile tile =
        target.make(block, sizeof(int64_t), at.column_stride == 0, at.row_stride == 0);
    for (int64_t row = 0; row < block.rows_of(tile); ++row) {
      for (int64_t i = 0; i < block.columns_of(tile); ++i) {
        tile.row<int64_t>(row)[i] = at.offset + row * at.row_stride + i * at.column_stride;
      }
    }
    return tile;
  };
}

TileStep::Run gather_step(const Node& node, const KernelContext& context, Loops& loops) {
  const Layout& table = context.job.layout_of(node.input(0));
  const int64_t indexed = std::ssize(node.inputs()) - 1;
  const int64_t rank = std::ssize(table.strides);
  const Loops::Stream stream = loops.add(table.offset, axes(table.type.shape, indexed, rank),
                                         axes(table.strides, indexed, rank));
  return
      [access = IndexedAccess(node, table, stream, all_axes(indexed), context.sizes, context.simd)](
          const Block& block, const Tile* indices, const Target& target) {
        return access.gather(block, indices, target);
      };
}

/// A longer row is folded in parts. They depend only on its length, and so does the result.
constexpr int64_t kLongRow = int64_t{1} << 17;

float fold_long_row(Simd::Fold fold, const float* x, int64_t length, ThreadPool* pool) {
  constexpr int64_t kParts = 64;
  std::array<float, kParts> parts{};
  const int64_t share = length / (kParts * kMaxLanes) * kMaxLanes;
  const auto fold_part = [&](int64_t part, int /*thread*/) {
    parts[part] = fold(x + part * share, part + 1 < kParts ? share : length - part * share);
  };
  if (pool != nullptr) pool->run(kParts, static_cast<double>(length) / 8, fold_part);
  for (int64_t part = 0; pool == nullptr && part < kParts; ++part) fold_part(part, 0);
  return fold(parts.data(), kParts);
}

TileStep::Run reduce_step(const Reduce& reduce, DType dtype, const Simd& simd) {
  const Simd::Map fold_rows = dtype == DType::f32 ? simd.fold_rows(reduce.fn) : nullptr;
  return [&reduce, &simd, dtype, fold_rows](const Block& block, const Tile* x,
                                            const Target& target) {
    const int64_t size = size_of(dtype);
    const Tile tile = target.make(block, size, true, x->row_stride == 0);
    const bool has_vectors = fold_rows != nullptr && !x->is_splat;
    if (has_vectors && block.columns < kLongRow) {
      fold_rows(tile, x, block.rows_of(tile), block.columns);
      return tile;
    }
    for (int64_t row = 0; row < block.rows_of(tile); ++row) {
      if (has_vectors) {
        *tile.row<float>(row) =
            fold_long_row(simd.fold(reduce.fn), x->row<float>(row), block.columns, block.idle_pool);
      } else {
        reduce.fold(dtype, tile.row(row), x->row(row), block.columns, x->is_splat ? 0 : 1);
      }
      spread(tile.row(row), size);
    }
    return tile;
  };
}

TileStep::Run row_step(const Node& node, const RowOp& op, const Simd& simd) {
  const DType dtype = node.output()->dtype();
  const auto* softmax = dtype == DType::f32 ? node.as<Softmax>() : nullptr;
  const auto* normalize = dtype == DType::f32 ? node.as<Normalize>() : nullptr;
  const Simd::Map scan =
      dtype == DType::f32 && node.as<Scan>() != nullptr ? simd.scan(node.as<Scan>()->fn) : nullptr;
  return [&op, &simd, dtype, softmax, normalize, scan](const Block& block, const Tile* operands,
                                                       const Target& target) {
    const Tile x = widen(block, operands[0], size_of(dtype), target.temporary);
    const Tile tile = target.make(block, size_of(dtype), false, x.row_stride == 0);
    const int64_t rows = block.rows_of(tile);
    if (softmax != nullptr) {
      simd.softmax(tile, x, rows, block.columns, softmax->nan_to_zero, softmax->masked_to_zero,
                   nullptr);
    } else if (normalize != nullptr) {
      simd.normalize(tile, x, rows, block.columns, normalize->epsilon, normalize->centered);
    } else if (scan != nullptr) {
      scan(tile, &x, rows, block.columns);
    } else {
      for (int64_t row = 0; row < rows; ++row)
        op.map_row(dtype, tile.row(row), x.row(row), block.columns);
    }
    return tile;
  };
}

}  // namespace

bool folds_rows(const Node& node) {
  const auto* reduce = node.as<Reduce>();
  return reduce != nullptr &&
         sym::product(axes(node.output()->shape(), reduce->axis, node.output()->rank())).is(1);
}

TileStep make_tile_step(const Value& value, const KernelContext& context, Loops& loops) {
  if (value.node() == nullptr)
    return {load_step(Access(context.job.layout_of(&value), loops, context.simd))};
  const Node& node = *value.node();
  const std::vector<const Value*> inputs(node.inputs().begin(), node.inputs().end());

  if (const auto* size = node.as<Size>()) return {size_step(*size, context.sizes)};
  if (node.as<Seed>() != nullptr) return {seed_step};
  if (node.as<Iota>() != nullptr) return {iota_step(loops.add(0, value.shape(), {1}))};
  if (const auto* cast = node.as<Cast>())
    return {TileMap(inputs[0]->dtype(), cast->to, context.simd), inputs};
  if (node.as<BitCast>() != nullptr) {
    const DType word = find_dtype(DTypeKind::unsigned_integer, size_of(value.dtype())).value();
    return {TileMap(word, word, context.simd), inputs};
  }
  if (const auto* map = node.as<Elementwise>())
    return {TileMap(map->fn, inputs.back()->dtype(), context.simd), inputs};
  if (node.as<Gather>() != nullptr) {
    return {gather_step(node, context, loops), {inputs.begin() + 1, inputs.end()}};
  }
  if (folds_rows(node))
    return {reduce_step(*node.as<Reduce>(), value.dtype(), context.simd), inputs, true};
  if (const auto* op = dynamic_cast<const RowOp*>(&node.op()))
    return {row_step(node, *op, context.simd), inputs, true};
  fail("No CPU kernel runs {} in this place of a region.", node.op().name());
}

}  // namespace anyshape::cpu
