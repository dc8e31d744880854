#include "plan/schedule.h"

#include <algorithm>

#include <unordered_set>
#include "base/error.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "plan/placement.h"

namespace anyshape {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const Graph& graph) : graph_(graph), placement_(graph) {}

  Schedule run() {
    schedule_.growths = find_growths(graph_);
    schedule_.stages.emplace_back();
    for (size_t i = 0; i < graph_.inputs().size(); ++i) {
      const Value* input = graph_.inputs()[i].value.get();
      layouts_[input] = add_buffer({Buffer::Kind::input, input->type(), i});
    }
    for (const Growth& growth : schedule_.growths) {
      schedule_.buffers[growth.input].type = growth.input_memory();
      layouts_[growth.past].strides = dense_strides(growth.input_memory().shape);
    }
    for (const auto& node : graph_.nodes()) {
      if (node->as<ReadSize>() != nullptr) {
        end_stage({layouts_.at(node->input(0))});
      } else if (const auto* control = dynamic_cast<const Control*>(&node->op())) {
        add_branch(*node, *control);
      } else {
        layouts_[node->output()] = place(*node);
      }
    }
    for (size_t i = 0; i < graph_.outputs().size(); ++i) add_output(i);
    for (Schedule::Stage& each : schedule_.stages) look_ahead(each.jobs);
    return std::move(schedule_);
  }

 private:
  int stage() const { return static_cast<int>(schedule_.stages.size()) - 1; }

  void look_ahead(std::vector<Job>& jobs) const {
    std::optional<Layout> next;
    for (auto job = jobs.rbegin(); job != jobs.rend(); ++job) {
      job->next_weights = next;
      for (const Node* matmul : find_matmuls(*job->body)) {
        if (matmul->as<MatMul>() != nullptr) continue;
        const Layout& weights = job->layout_of(matmul->input(1));
        if (fixed_dims(weights.type.shape) && weights.is_dense()) next = weights;
      }
    }
  }

  void end_stage(Schedule::Read read) {
    schedule_.stages.back().read = std::move(read);
    schedule_.stages.emplace_back();
  }

  bool is_known(const Shape& shape, int stage) const {
    return std::ranges::all_of(
        shape, [&](const sym::Int& dim) { return graph_.facts().stage(dim) <= stage; });
  }

  Layout add_buffer(Buffer buffer) {
    buffer.stage = stage();
    schedule_.buffers.push_back(std::move(buffer));
    return Layout::dense(schedule_.buffers.size() - 1, schedule_.buffers.back().type);
  }

  Layout add_temporary(const Type& type) { return add_buffer({Buffer::Kind::temporary, type}); }

  const Growth* growth_of(const Node* concat) const {
    const auto found = std::ranges::find(schedule_.growths, concat, &Growth::concat);
    return found != schedule_.growths.end() ? &*found : nullptr;
  }

  Layout copy(const Layout& from, Layout to, const sym::Bool& is_needed = true) {
    auto body = std::make_shared<Graph>(graph_.subgraph());
    body->set_outputs({body->add_input("x0", from.type)});
    schedule_.stages.back().jobs.push_back({std::move(body), {from}, to, is_needed});
    return to;
  }

  /// Where the operand of this number lies in the concat's result.
  Layout part_of(const Node& concat, size_t number) {
    Layout part = home(concat.output());
    const int64_t axis = concat.as<Concat>()->axis;
    for (size_t i = 0; i < number; ++i)
      part.offset = part.offset + concat.input(i)->dim(axis) * part.strides[axis];
    part.type = concat.input(number)->type();
    return part;
  }

  /// Where a computed value is written.
  Layout home(const Value* x) {
    if (layouts_.contains(x)) return layouts_[x];
    if (const Growth* growth = growth_of(x->node())) {
      Layout layout = add_buffer({Buffer::Kind::output, growth->output_memory(), growth->output});
      layout.type = x->type();
      return layouts_[x] = layout;
    }
    const Node* concat = placement_.concat(x);
    const auto is_ready = [&](const Value* part) { return is_known(part->shape(), stage()); };
    if (concat != nullptr && std::ranges::all_of(concat->inputs(), is_ready)) {
      placed_in_concat_.insert(x);
      return layouts_[x] = part_of(
                 *concat, std::ranges::find(concat->inputs(), x) - concat->inputs().begin());
    }
    Layout layout = add_temporary(x->type());
    if (const Shape* strides = placement_.strides(x)) layout.strides = *strides;
    return layouts_[x] = layout;
  }

  std::vector<Layout> operands_of(const Node& node) const {
    std::vector<Layout> operands;
    for (const Value* input : node.inputs()) operands.push_back(layouts_.at(input));
    return operands;
  }

  Layout place(const Node& node) {
    const Type& type = node.output()->type();
    const std::vector<Layout> operands = operands_of(node);
    if (const auto* constant = node.as<Constant>()) {
      return add_buffer(
          {.kind = Buffer::Kind::constant, .type = type, .constant = constant->value});
    }
    if (const auto* view = node.as<View>()) return operands[0].viewed(*view, graph_.facts());
    if (node.as<Reshape>() != nullptr) {
      if (auto layout = operands[0].reshaped(type.shape, graph_.facts())) return *layout;
      if (placement_.is_only_matmul_depth(node)) return operands[0];
      return Layout::dense(copy(operands[0], add_temporary(operands[0].type)).buffer, type);
    }
    if (node.as<Concat>() != nullptr) {
      for (size_t i = 0; i < operands.size(); ++i) {
        const Layout part = part_of(node, i);
        const Growth* growth = i == 0 ? growth_of(&node) : nullptr;
        if (!placed_in_concat_.contains(node.input(i)))
          copy(operands[i], part, growth != nullptr ? !growth->is_in_place() : true);
      }
      return home(node.output());
    }
    const auto* region = node.as<Region>();
    if (region == nullptr)
      fail("A {} node is outside any region, so no kernel runs it.", node.op().name());
    Job job{region->body, operands, {}};
    const bool scatters = region->body->outputs()[0]->made_by<Scatter>() != nullptr;
    job.result = scatters ? prepare_table(node, job) : home(node.output());
    return schedule_.stages.back().jobs.emplace_back(std::move(job)).result;
  }

  /// A scatter writes into its table, which is a copy unless nothing else needs the original.
  Layout prepare_table(const Node& node, const Job& job) {
    const Value* parameter = job.body->outputs()[0]->operand(0);
    const Layout& table = job.layout_of(parameter);
    const bool is_spare = placement_.is_spare(node.input(&table - job.operands.data())) &&
                          count_uses(*job.body).at(parameter) == 1;
    return is_spare ? table : copy(table, home(node.output()));
  }

  void add_branch(const Node& node, const Control& op) {
    std::vector<Layout> operands = operands_of(node);
    for (Layout& operand : operands) {
      if (!operand.is_dense()) operand = copy(operand, add_temporary(operand.type));
    }
    std::vector<size_t> results;
    for (const auto& result : node.outputs()) {
      layouts_[result.get()] = add_buffer({Buffer::Kind::returned, result->type()});
      results.push_back(layouts_[result.get()].buffer);
    }
    Schedule::Stage& current = schedule_.stages.back();
    current.branches.push_back({&op, current.jobs.size(), std::move(operands), std::move(results)});
    auto symbol = op.defines.begin();
    for (const auto& result : node.outputs()) {
      for (int64_t axis = 0; axis < result->rank(); ++axis) {
        if (!symbol++->is(0)) end_stage({layouts_[result.get()], axis});
      }
    }
  }

  /// The caller owns each output, so one that is not a whole buffer of its own is copied.
  void add_output(size_t index) {
    if (std::ranges::count(schedule_.growths, index, &Growth::output) > 0) return;
    const Type& type = graph_.outputs()[index]->type();
    const Layout& layout = layouts_.at(graph_.outputs()[index]);
    const Buffer& source = schedule_.buffers[layout.buffer];
    const bool is_whole = source.kind == Buffer::Kind::temporary && layout.is_dense() &&
                          same(sym::product(type.shape), sym::product(source.type.shape)) &&
                          is_known(type.shape, source.stage);
    const size_t target = is_whole ? layout.buffer : copy(layout, add_temporary(type)).buffer;
    Buffer& buffer = schedule_.buffers[target];
    buffer = {Buffer::Kind::output, type, index, buffer.stage};
  }

  const Graph& graph_;
  Placement placement_;
  std::unordered_map<const Value*, Layout> layouts_;
  std::unordered_set<const Value*> placed_in_concat_;  // The only one that reads them.
  Schedule schedule_;
};

}  // namespace

Schedule make_schedule(const Graph& graph) { return Scheduler(graph).run(); }

}  // namespace anyshape
