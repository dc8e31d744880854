#include "plan/schedule.h"

#include <algorithm>

#include "base/error.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

/// The strides to give `x` so that this view of it is dense, if the view only reorders leading
/// axes.
std::optional<Shape> strides_before_transpose(const Value& x, const View& view) {
  const Shape dense = dense_strides(view.shape);
  Shape strides;
  std::vector<int64_t> seen;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const std::optional<int64_t> target = index_axis(view.index[axis]);
    if (x.dim(axis).is(1)) {
      strides.emplace_back(0);
    } else if (target && same(view.shape[*target], x.dim(axis)) &&
               std::ranges::count(seen, *target) == 0) {
      strides.push_back(dense[*target]);
      seen.push_back(*target);
    } else {
      return std::nullopt;
    }
  }
  const bool covers_all = same(sym::product(view.shape), sym::product(x.shape()));
  return covers_all && !strides.empty() && strides.back().is(1) ? std::optional(strides)
                                                                : std::nullopt;
}

class Scheduler {
 public:
  explicit Scheduler(const Graph& graph) : graph_(graph), uses_(count_uses(graph)) {}

  Schedule run() {
    schedule_.stages.emplace_back();
    for (const auto& node : graph_.nodes()) {
      if (node->as<Reshape>() != nullptr) prefer_dense(node->input(0));
    }
    for (const Value* output : graph_.outputs()) prefer_dense(output);
    for (size_t i = 0; i < graph_.inputs().size(); ++i) {
      const Value* input = graph_.inputs()[i].value.get();
      layouts_[input] = add_buffer({Buffer::Kind::input, input->type(), i});
    }
    for (const auto& node : graph_.nodes()) {
      if (node->as<ReadSize>() != nullptr) {
        schedule_.stages.back().read = layouts_.at(node->input(0));
        schedule_.stages.emplace_back();
      } else {
        layouts_[node->output()] = place(*node);
      }
    }
    for (size_t i = 0; i < graph_.outputs().size(); ++i) add_output(i);
    return std::move(schedule_);
  }

 private:
  /// Lets a kernel write its result already transposed, as attention does to merge its heads.
  void prefer_dense(const Value* x) {
    const auto* view = x->made_by<View>();
    if (view == nullptr || uses_.at(x->operand(0)) > 1) return;
    if (auto strides = strides_before_transpose(*x->operand(0), *view))
      preferred_[x->operand(0)] = std::move(*strides);
  }

  Layout add_buffer(Buffer buffer) {
    buffer.stage = static_cast<int>(schedule_.stages.size()) - 1;
    schedule_.buffers.push_back(std::move(buffer));
    return Layout::dense(schedule_.buffers.size() - 1, schedule_.buffers.back().type);
  }

  Layout add_temporary(const Type& type) { return add_buffer({Buffer::Kind::temporary, type}); }

  Layout copy(const Layout& from, Layout to) {
    auto body = std::make_shared<Graph>(graph_.subgraph());
    body->set_outputs({body->add_input("x0", from.type)});
    schedule_.stages.back().jobs.push_back({std::move(body), {from}, to});
    return to;
  }

  Layout place(const Node& node) {
    const Type& type = node.output()->type();
    std::vector<Layout> operands;
    for (const Value* input : node.inputs()) operands.push_back(layouts_.at(input));

    if (const auto* constant = node.as<Constant>()) {
      return add_buffer(
          {.kind = Buffer::Kind::constant, .type = type, .constant = constant->value});
    }
    if (const auto* view = node.as<View>()) return operands[0].viewed(*view, graph_.facts());
    if (node.as<Reshape>() != nullptr) {
      if (auto layout = operands[0].reshaped(type.shape, graph_.facts())) return *layout;
      return Layout::dense(copy(operands[0], add_temporary(operands[0].type)).buffer, type);
    }
    Layout result = add_temporary(type);
    if (const auto* concat = node.as<Concat>()) {
      sym::Int offset = 0;
      for (const Layout& part : operands) {
        copy(part, {result.buffer, part.type, result.strides, offset});
        offset = offset + part.type.shape[concat->axis] * result.strides[concat->axis];
      }
      return result;
    }
    const auto* region = node.as<Region>();
    if (region == nullptr)
      fail("A {} node is outside any region, so no kernel runs it.", node.op().name());
    if (preferred_.contains(node.output())) result.strides = preferred_[node.output()];
    schedule_.stages.back().jobs.push_back({region->body, std::move(operands), result});
    return result;
  }

  /// The caller owns each output, so one that is not a whole buffer of its own is copied.
  void add_output(size_t index) {
    const Type& type = graph_.outputs()[index]->type();
    const Layout& layout = layouts_.at(graph_.outputs()[index]);
    const Buffer& source = schedule_.buffers[layout.buffer];
    const auto is_known = [&](const sym::Int& dim) {
      return graph_.facts().stage(dim) <= source.stage;
    };
    const bool is_whole = source.kind == Buffer::Kind::temporary && layout.is_dense() &&
                          same(sym::product(type.shape), sym::product(source.type.shape)) &&
                          std::ranges::all_of(type.shape, is_known);
    const size_t target = is_whole ? layout.buffer : copy(layout, add_temporary(type)).buffer;
    Buffer& buffer = schedule_.buffers[target];
    buffer = {Buffer::Kind::output, type, index, buffer.stage};
  }

  const Graph& graph_;
  std::unordered_map<const Value*, int> uses_;
  std::unordered_map<const Value*, Shape> preferred_;
  std::unordered_map<const Value*, Layout> layouts_;
  Schedule schedule_;
};

}  // namespace

Schedule make_schedule(const Graph& graph) { return Scheduler(graph).run(); }

}  // namespace anyshape
