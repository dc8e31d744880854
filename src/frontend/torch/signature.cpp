#include "frontend/torch/signature.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace anyshape::torch {
namespace {

using Json = nlohmann::json;
using Path = std::vector<Json>;  // Each step is an index or a key.

/// PyTorch writes a tree as [version, root], and the context of a node as JSON inside a string.
Json parse_tree(const std::string& text) { return Json::parse(text).at(1); }

Json keys_of(const Json& node, const Program& program) {
  const Json& context = node.at("context");
  if (!context.is_string()) return context;
  const auto fields = program.tuple_fields.find(context);
  return fields != program.tuple_fields.end()
             ? Json(fields->second)
             : Json::parse(context.get<std::string>(), nullptr, false);
}

void list_leaves(const Json& node, const Program& program, Path& path, std::vector<Path>& leaves) {
  constexpr size_t kMaxDepth = 64;
  if (path.size() > kMaxDepth)
    fail("The program's arguments or results are nested more than {} deep.", kMaxDepth);
  if (node.at("type").is_null()) return leaves.push_back(path);
  const Json& children = node.at("children_spec");
  Json keys = keys_of(node, program);
  // A dataclass lists its fields, and then those that are None.
  if (keys.is_array() && keys.size() == 2 && keys[0].is_array()) keys = Json(keys[0]);
  for (size_t i = 0; i < children.size(); ++i) {
    path.push_back(keys.is_array() && keys.size() == children.size() ? keys[i] : Json(i));
    list_leaves(children[i], program, path, leaves);
    path.pop_back();
  }
}

std::vector<Path> leaves_of(const std::string& tree, const Program& program,
                            const std::vector<Program::Role>& roles) {
  const size_t count = std::ranges::count(roles, Program::Role::Kind::user, &Program::Role::kind);
  std::vector<Path> leaves;
  try {
    Path path;
    if (!tree.empty()) list_leaves(parse_tree(tree), program, path, leaves);
  } catch (const Json::exception& error) {
    fail("The program's arguments or results are malformed: {}", error.what());
  }
  for (size_t i = 0; tree.empty() && i < count; ++i) leaves.push_back({i});
  if (leaves.size() != count) fail("The program's arguments or results do not match its graph.");
  return leaves;
}

std::string plain(const Json& step) {
  return step.is_string() ? step.get<std::string>() : step.dump();
}
std::string subscript(const Json& step) {
  return step.is_string() ? "['" + plain(step) + "']" : "[" + plain(step) + "]";
}

/// The names of the argument itself. One of *args is listed as "args_0", and one of **kwargs by its
/// key.
std::vector<std::string> argument_spellings(const Program& program, const Path& path) {
  if (path[1].is_string()) return {"L" + subscript(path[1]), "L['kwargs']" + subscript(path[1])};
  std::vector<std::string> spellings{"L['args']" + subscript(path[1])};
  if (!path[1].is_number_unsigned() || path[1] >= program.argument_names.size()) return spellings;
  const std::string& name = program.argument_names[path[1]];
  spellings = {"L" + subscript(name)};
  const size_t digits = name.find_last_not_of("0123456789");
  if (digits + 1 < name.size() && digits != std::string::npos && name[digits] == '_') {
    spellings.push_back("L" + subscript(name.substr(0, digits)) + "[" + name.substr(digits + 1) +
                        "]");
  }
  return spellings;
}

Json describe_leaf(const Program& program, const Argument& leaf) {
  if (leaf.kind == Argument::Kind::name)
    return program.graph.recorded(leaf.text).is_number ? "number" : "tensor";
  if (leaf.kind == Argument::Kind::string) return {{"constant", leaf.text}};
  if (leaf.kind == Argument::Kind::none) return {{"constant", nullptr}};
  if (leaf.kind != Argument::Kind::number)
    fail("The program takes or gives a value that is no tensor, number, string or None.");
  // As text, because JSON has no infinity.
  if (leaf.number.is_real())
    return {{"float", fmt::format("{}", sym::decode_real(leaf.number->value))}};
  return {{"constant", leaf.number.is_bool() ? Json(leaf.number->value != 0)
                                             : Json(static_cast<int64_t>(leaf.number->value))}};
}

Json describe_leaves(const Program& program, const std::vector<Argument>& leaves,
                     const std::vector<Program::Role>& roles) {
  Json list = Json::array();
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (roles[i].kind == Program::Role::Kind::user)
      list.push_back(describe_leaf(program, leaves[i]));
  }
  return list;
}

}  // namespace

std::vector<std::vector<std::string>> input_spellings(const Program& program) {
  std::vector<std::vector<std::string>> all;
  // A path starts with 0 for the positional arguments or 1 for the named ones.
  for (const Path& path : leaves_of(program.argument_tree, program, program.input_roles)) {
    std::vector<std::string> spellings{fmt::format("L['flat_args'][{}]", all.size())};
    for (const std::string& argument :
         path.size() < 2 ? std::vector<std::string>() : argument_spellings(program, path)) {
      std::string by_key = argument;
      std::string by_field = argument;
      for (size_t i = 2; i < path.size(); ++i) {
        by_key += subscript(path[i]);
        by_field += path[i].is_string() ? "." + plain(path[i]) : subscript(path[i]);
      }
      spellings.insert(spellings.end(), {by_key, by_field});
    }
    all.push_back(std::move(spellings));
  }
  return all;
}

std::vector<std::string> output_names(const Program& program) {
  std::vector<std::string> names;
  for (const Path& path : leaves_of(program.result_tree, program, program.output_roles)) {
    std::string name = path.empty() || !path[0].is_string() ? "output" : "";
    for (const Json& step : path) name += (name.empty() ? "" : ".") + plain(step);
    names.push_back(name);
  }
  return names;
}

std::string make_signature(const Program& program, const std::vector<size_t>& mutated) {
  const auto tree = [](const std::string& text) {
    return text.empty() ? Json() : parse_tree(text);
  };
  return Json{{"names", program.argument_names},
              {"arguments", tree(program.argument_tree)},
              {"results", tree(program.result_tree)},
              {"fields", program.tuple_fields},
              {"inputs", describe_leaves(program, program.graph.inputs, program.input_roles)},
              {"outputs", describe_leaves(program, program.graph.outputs, program.output_roles)},
              {"mutated", mutated}}
      .dump();
}

}  // namespace anyshape::torch
