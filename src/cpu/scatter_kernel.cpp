#include <algorithm>

#include "cpu/indexed_access.h"
#include "cpu/kernels.h"
#include "cpu/tile_program.h"
#include "ir/index_map.h"

namespace anyshape::cpu {
namespace {

/// Whether positions that differ along an axis that the map uses never give the same element.
bool keeps_apart(const Shape& index) {
  return std::ranges::all_of(index, [](const sym::Int& e) {
    return std::ranges::count_if(sym::symbols_of(e), has_index) <= 1;
  });
}

/// Updates that may land on one element must keep their order. So threads divide an axis along
/// which the table moves, and without one the kernel runs on a single thread.
class ScatterKernel final : public ThreadedKernel {
 public:
  ScatterKernel(const Node& node, const KernelContext& context, ThreadPool& pool)
      : ThreadedKernel(pool),
        loops_(node.input(1)->shape()),
        table_(make_table(node, context, loops_)),
        program_(node.input(1), nullptr, context, loops_) {
    const Scatter& scatter = *node.as<Scatter>();
    const DType dtype = node.output()->dtype();
    if (scatter.fn != Scatter::kReplace) combine_.emplace(scatter.fn, dtype, context.simd);
    adds_floats_ = scatter.fn == Fn::add && dtype == DType::f32;
    for (size_t i = 2; i < node.inputs().size(); ++i)
      indices_.emplace_back(context.job.layout_of(node.input(i)), loops_, context.simd);
    loops_.merge(0);
    loops_.bind(context.sizes);
    for (const int64_t axis : {loops_.rank() - 1, loops_.rank() - 2, int64_t{0}}) {
      if (keeps_apart(scatter.index) && loops_.moves_along(table_.stream(), axis))
        shared_axis_ = axis;
    }
    reserve_for_each_thread(kIndexBytes * indices_.size() + program_.scratch_bytes(kTileElements),
                            context.sizes);
  }

  void run(const Frame& frame) const override {
    const Box all{
        {{0, loops_.outer_count(frame)}, {0, loops_.rows(frame)}, {0, loops_.columns(frame)}}};
    const int64_t elements = all[0].end * all[1].end * all[2].end;
    if (elements == 0) return;
    const int64_t axis = shared_axis_.value_or(0);
    const int64_t side = std::max<int64_t>(axis - loops_.rank() + 3, 0);
    // A task takes whole steps along the axis, and whole cache lines if those are columns.
    const int64_t grain = side == 2 ? kAlignment : all[side].end / loops_.dim(frame, axis);
    const int64_t share = round_up(ceil_div(all[side].end, shared_axis_ ? threads() : 1), grain);
    run_tasks(frame, ceil_div(all[side].end, share),
              static_cast<double>(elements) * (program_.cost() + 0.5),
              [&](int64_t task, std::byte* scratch) {
                Box box = all;
                box[side] = {task * share, std::min(all[side].end, (task + 1) * share)};
                write(frame, box, scratch);
              });
  }

 private:
  static constexpr int64_t kIndexBytes = kTileElements * sizeof(int64_t);

  struct Span {
    int64_t begin;
    int64_t end;
  };
  using Box = std::array<Span, 3>;  // Outer positions, rows and columns.

  static IndexedAccess make_table(const Node& node, const KernelContext& context, Loops& loops) {
    const Scatter& scatter = *node.as<Scatter>();
    Axes indexed;
    for (size_t k = 0; k < scatter.axes.size(); ++k) indexed.push_back(scatter.axis(k));
    const Layout& table = context.job.result;
    return {
        node,
        table,
        loops.add(table.viewed(View(node.input(1)->shape(), scatter.index), context.sizes.facts())),
        indexed,
        context.sizes,
        context.simd};
  }

  void write(const Frame& frame, const Box& box, std::byte* scratch) const {
    const int64_t width = std::min(box[2].end - box[2].begin, kTileElements);
    const int64_t height = kTileElements / padded(width);
    std::array<Tile, kMaxRank> indices;
    for (int64_t outer = box[0].begin; outer < box[0].end; ++outer) {
      for (int64_t row = box[1].begin; row < box[1].end; row += height) {
        for (int64_t column = box[2].begin; column < box[2].end; column += width) {
          const Block block{frame, loops_, loops_.position(frame, outer, row, column),
                            std::min(height, box[1].end - row),
                            std::min(width, box[2].end - column)};
          for (size_t k = 0; k < indices_.size(); ++k)
            indices[k] = indices_[k].load(block, {scratch + k * kIndexBytes});
          const Tile updates = program_.run(block, scratch + indices_.size() * kIndexBytes);
          table_.scatter(block, indices.data(), updates, combine_ ? &*combine_ : nullptr,
                         adds_floats_);
        }
      }
    }
  }

  Loops loops_;
  IndexedAccess table_;
  TileProgram program_;
  std::vector<Access> indices_;
  std::optional<TileMap> combine_;
  bool adds_floats_;
  std::optional<int64_t> shared_axis_;
};

}  // namespace

std::unique_ptr<Kernel> make_scatter_kernel(const KernelContext& context, ThreadPool& pool) {
  return std::make_unique<ScatterKernel>(*context.job.body->outputs()[0]->node(), context, pool);
}

}  // namespace anyshape::cpu
