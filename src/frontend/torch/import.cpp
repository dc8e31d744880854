#include "frontend/torch/import.h"

#include <algorithm>

#include "base/text.h"
#include "frontend/torch/interpreter.h"
#include "frontend/torch/signature.h"

namespace anyshape::torch {
namespace {

using Role = Program::Role::Kind;

void find_unknown(const GraphDef& graph,
                  std::map<std::string, std::vector<const NodeDef*>>& found) {
  for (const NodeDef& node : graph.nodes) {
    if (!is_known_operator(node)) found[node.target].push_back(&node);
    for (const auto& argument : node.arguments) {
      if (argument.second.graph != nullptr) find_unknown(*argument.second.graph, found);
    }
  }
}

void check_operators(const GraphDef& graph) {
  std::map<std::string, std::vector<const NodeDef*>> unknown;
  find_unknown(graph, unknown);
  if (unknown.empty()) return;
  const auto describe = [](const auto& entry) {
    return "  " + entry.second[0]->origin() +
           (entry.second.size() > 1 ? fmt::format(" and {} more", entry.second.size() - 1) : "");
  };
  fail(
      "The program uses operators that anyshape does not support:\n{}\nanyshape.torch.compile runs "
      "such operators in PyTorch, and compiles the rest.",
      join(unknown, describe, "\n"));
}

}  // namespace

Source::Source(std::pair<Program, Weights> contents)
    : program_(std::move(contents.first)), weights_(std::move(contents.second)) {
  size_t position = 0;
  for (size_t i = 0; i < program_.graph.inputs.size(); ++i) {
    if (program_.input_roles[i].kind != Role::user) continue;
    const Argument& input = program_.graph.inputs[i];
    if (input.kind == Argument::Kind::name)
      user_inputs_.push_back({input.text, position, &program_.graph.recorded(input.text)});
    ++position;
  }
}

const Tensor& Source::weight(size_t input) const {
  const std::string& name = program_.input_roles[input].target;
  if (!weights_.contains(name)) fail("The program lacks its weight {}.", quote(name));
  return weights_.at(name);
}

std::vector<ModelInput> Source::describe_inputs(const Inputs& written) const {
  std::vector<ModelInput> inputs;
  // PyTorch's names for symbols mean nothing to the user, so each is named after its first place.
  std::map<std::string, sym::Int> labels;
  const auto label = [&](const RecordedSize& size, const sym::Int& place) {
    return size.fixed ? sym::Int(*size.fixed)
                      : labels.try_emplace(size.expression, place).first->second;
  };
  for (const UserInput& input : user_inputs_) {
    const Recorded& recorded = *input.recorded;
    if (!recorded.unsupported.empty())
      fail("Input {} is {}, which is not supported.", quote(input.name), recorded.unsupported);
    ModelInput& described = inputs.emplace_back(ModelInput{input.name, {recorded.dtype, {}}});
    for (int64_t axis = 0; !recorded.is_number && axis < std::ssize(recorded.sizes); ++axis) {
      described.type.shape.push_back(label(recorded.sizes[axis], axis_label(input.name, axis)));
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Recorded& recorded = *user_inputs_[i].recorded;
    if (!recorded.is_number || recorded.dtype != DType::i64) continue;
    const sym::Int own = sym::symbol(inputs[i].name);
    inputs[i].size_label = recorded.sizes[0].fixed ? own : label(recorded.sizes[0], own);
  }
  for (const size_t i : written) {
    if (program_.input_roles[i].kind != Role::weight) continue;
    inputs.push_back({program_.input_roles[i].target,
                      {weight(i).dtype(), to_shape(weight(i).shape())},
                      weight(i),
                      {},
                      true});
  }
  return inputs;
}

std::vector<Value*> Source::convert(Builder& b, const std::vector<Value*>& values,
                                    Inputs& written) const {
  const GraphDef& graph = program_.graph;
  if (is_whole()) require_guards(b, program_, user_inputs_, values);
  Interpreter interpreter(b, graph);
  std::map<size_t, Value*> given;
  size_t next_user = 0;
  size_t next_state = user_inputs_.size();
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (graph.inputs[i].kind != Argument::Kind::name) continue;
    const bool is_state = written.contains(i);
    given[i] = program_.input_roles[i].kind == Role::user
                   ? values[next_user++]
                   : (is_state ? values[next_state++] : b.constant(weight(i)));
    interpreter.define(graph.inputs[i].text, given[i]);
  }
  interpreter.convert_all();

  std::vector<Value*> outputs;
  std::map<std::pair<Role, std::string>, Value*> updates;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Program::Role& role = program_.output_roles[i];
    if (role.kind != Role::user)
      updates[{role.kind, role.target}] = interpreter.read(graph.outputs[i]);
    if (role.kind == Role::user && graph.outputs[i].kind == Argument::Kind::name)
      outputs.push_back(interpreter.read(graph.outputs[i]));
  }
  for (const Role kind : {Role::user, Role::weight}) {
    for (const auto& [i, before] : given) {
      if (program_.input_roles[i].kind != kind) continue;
      const auto key = kind == Role::user
                           ? std::pair(Role::updates_input, graph.inputs[i].text)
                           : std::pair(Role::updates_weight, program_.input_roles[i].target);
      Value* after = updates.contains(key) ? updates[key] : interpreter.read(graph.inputs[i]);
      if (after != before) written.insert(i);
      if (written.contains(i))
        outputs.push_back(b.broadcast_to(b.cast(after, before->dtype()), b.dims(before)));
    }
  }
  return outputs;
}

Model Source::import(const CompileOptions& options) {
  check_operators(program_.graph);
  Model model;
  // Which buffers are state shows only in converting, and a graph has to know before it starts.
  Inputs written;
  for (Inputs known; model.graphs.empty() || written != known;) {
    known = written;
    model.inputs = describe_inputs(known);
    if (is_whole()) check_bounds(program_, user_inputs_, model.inputs, options);
    model.graphs = import_graphs(model.inputs, is_whole() ? Labels::binding : Labels::advisory,
                                 options, [&](Builder& b, const std::vector<Value*>& values) {
                                   Inputs found = known;
                                   std::vector<Value*> outputs = convert(b, values, found);
                                   written.merge(found);
                                   return outputs;
                                 });
  }

  const std::vector<std::string> names = output_names(program_);
  auto name = names.begin();
  for (size_t i = 0; i < program_.graph.outputs.size(); ++i) {
    if (program_.output_roles[i].kind != Role::user) continue;
    if (program_.graph.outputs[i].kind == Argument::Kind::name) model.output_names.push_back(*name);
    ++name;
  }
  std::vector<size_t> mutated;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const auto is_this = [&](size_t input) {
      return program_.graph.inputs[input].text == model.inputs[i].name;
    };
    if (!model.inputs[i].is_state && std::ranges::none_of(written, is_this)) continue;
    if (!model.inputs[i].is_state) mutated.push_back(i);
    model.output_names.push_back(model.inputs[i].name + ".updated");
  }
  model.signature = make_signature(program_, mutated);
  return model;
}

}  // namespace anyshape::torch
