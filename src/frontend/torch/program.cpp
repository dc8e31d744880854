#include "frontend/torch/program.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace anyshape::torch {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

constexpr int kSchemaMajor = 8;
constexpr int kMaxDepth = 256;

/// A union is an object with one member.
std::pair<std::string_view, const Json&> choice(const Json& json) {
  if (!json.is_object() || json.size() != 1) fail("The program holds a malformed value.");
  return {json.begin().key(), json.begin().value()};
}

std::optional<int64_t> optional_integer(const Json& json) {
  return json.is_number_integer() ? std::optional(json.get<int64_t>()) : std::nullopt;
}

std::optional<DType> to_dtype(int code) {
  using enum DType;
  static const std::map<int, DType> kTypes{
      {1, u8},  {2, i8},       {3, i16},   {4, i32},  {5, i64},  {6, f16}, {7, f32},
      {8, f64}, {12, boolean}, {13, bf16}, {28, u16}, {34, u32}, {35, u64}};
  return kTypes.contains(code) ? std::optional(kTypes.at(code)) : std::nullopt;
}

RecordedSize parse_size(const Json& json) {
  const auto [tag, value] = choice(json);
  if (tag != "as_expr") return {optional_integer(value), "", optional_integer(value)};
  const Json hint = value.value("hint", Json());
  return {std::nullopt, value.at("expr_str"),
          hint.is_null() ? std::nullopt : optional_integer(choice(hint).second)};
}

Recorded parse_tensor(const Json& json) {
  constexpr int kStrided = 7;
  Recorded tensor;
  const std::optional<DType> dtype = to_dtype(json.at("dtype"));
  tensor.dtype = dtype.value_or(DType::f32);
  if (!dtype) tensor.unsupported = "a complex, quantized or 8-bit float tensor";
  if (json.at("layout") != kStrided) tensor.unsupported = "a sparse or nested tensor";
  for (const Json& size : json.at("sizes")) tensor.sizes.push_back(parse_size(size));
  for (const Json& stride : json.at("strides")) tensor.strides.push_back(parse_size(stride));
  tensor.offset = parse_size(json.at("storage_offset"));
  if (tensor.unsupported.empty() && tensor.sizes.size() != tensor.strides.size())
    fail("The program holds a malformed tensor.");
  return tensor;
}

GraphDef parse_graph(const Json& json);

Argument parse_item(std::string_view tag, const Json& value) {
  if (tag == "as_none") return {};
  if (tag == "as_name") return {Kind::name, value};
  if (tag == "as_tensor") return {Kind::name, value.at("name")};
  if (tag == "as_string") return {Kind::string, value};
  if (tag == "as_int") return {Kind::number, "", sym::Int(value.get<int64_t>())};
  if (tag == "as_bool") return {Kind::number, "", sym::Bool(value.get<bool>())};
  if (tag == "as_float") {
    return {Kind::number, "",
            sym::Real(value.is_string() ? std::strtod(value.get<std::string>().c_str(), nullptr)
                                        : value.get<double>())};
  }
  if (tag.starts_with("as_sym_") || tag == "as_optional_tensor")
    return parse_item(choice(value).first, choice(value).second);
  if (tag == "as_scalar_type" && to_dtype(value))
    return {.kind = Kind::dtype, .dtype = to_dtype(value).value()};
  if (tag == "as_graph")
    return {.kind = Kind::graph,
            .graph = std::make_shared<GraphDef>(parse_graph(value.at("graph")))};
  if (tag == "as_device" || tag == "as_layout" || tag == "as_memory_format")
    return {Kind::ignorable};
  return {Kind::unsupported, std::string(tag.substr(3))};
}

/// A list's tag is the plural of its items'. "as_items" holds whole arguments, of any types.
Argument parse_argument(const Json& json) {
  const auto [tag, value] = choice(json);
  if (!value.is_array()) return parse_item(tag, value);
  Argument list{Kind::list};
  for (const Json& item : value)
    list.items.push_back(tag == "as_items" ? parse_argument(item)
                                           : parse_item(tag.substr(0, tag.size() - 1), item));
  return list;
}

/// Takes the innermost frame of a Python traceback that is not PyTorch's own.
void find_place(const std::string& trace, NodeDef& node) {
  constexpr std::string_view kFile = "File \"";
  constexpr std::string_view kLine = "\", line ";
  for (size_t at = 0; (at = trace.find(kFile, at)) != std::string::npos;) {
    at += kFile.size();
    const size_t path_end = trace.find(kLine, at);
    if (path_end == std::string::npos) return;
    const std::string path = trace.substr(at, path_end - at);
    if (!node.place.empty() && path.find("/torch/") != std::string::npos) continue;
    node.place = fmt::format("{}:{}", path.substr(path.rfind('/') + 1),
                             std::strtol(&trace[path_end + kLine.size()], nullptr, 10));
    const size_t code =
        std::min(trace.find_first_not_of(" \n", trace.find('\n', at)), trace.size());
    node.source = trace.compare(code, kFile.size(), kFile) == 0
                      ? ""
                      : trace.substr(code, trace.find('\n', code) - code);
  }
}

void add_results(const Argument& argument, std::vector<std::string>& names) {
  if (argument.kind != Kind::list)
    names.push_back(argument.kind == Kind::name ? argument.text : "");
  for (const Argument& item : argument.items) add_results(item, names);
}

NodeDef parse_node(const Json& json) {
  NodeDef node;
  node.target = json.at("target");
  for (const std::string_view prefix : {"torch.ops.", "_"}) {
    if (node.target.starts_with(prefix)) node.target.erase(0, prefix.size());
  }
  find_place(json.at("metadata").value("stack_trace", ""), node);
  for (const Json& input : json.at("inputs"))
    node.arguments.emplace_back(input.at("name"), parse_argument(input.at("arg")));
  for (const Json& output : json.at("outputs")) add_results(parse_argument(output), node.results);
  return node;
}

void collect_names(const Argument& argument, std::unordered_set<std::string>& names) {
  if (argument.kind == Kind::name) names.insert(argument.text);
  for (const Argument& item : argument.items) collect_names(item, names);
}

GraphDef parse_graph(const Json& json) {
  GraphDef graph;
  for (const Json& input : json.at("inputs")) graph.inputs.push_back(parse_argument(input));
  for (const Json& node : json.at("nodes")) graph.nodes.push_back(parse_node(node));
  for (const Json& output : json.at("outputs")) graph.outputs.push_back(parse_argument(output));
  for (const auto& entry : json.at("tensor_values").items())
    graph.values[entry.key()] = parse_tensor(entry.value());
  for (const auto& [table, dtype] : {std::pair("sym_int_values", DType::i64),
                                     {"sym_bool_values", DType::boolean},
                                     {"sym_float_values", DType::f64}}) {
    for (const auto& entry : json.at(table).items())
      graph.values[entry.key()] = {dtype, "", true, {parse_size(entry.value())}, {}, {}};
  }
  for (const NodeDef& node : graph.nodes) {
    for (const auto& argument : node.arguments) collect_names(argument.second, graph.names_read);
  }
  for (const Argument& output : graph.outputs) collect_names(output, graph.names_read);
  return graph;
}

Program::Role parse_role(const Json& json) {
  using enum Program::Role::Kind;
  const auto [tag, spec] = choice(json);
  if (tag == "user_input" || tag == "user_output" || tag == "constant_input") return {user, ""};
  if (tag == "parameter" || tag == "buffer" || tag == "tensor_constant")
    return {weight, spec.at(std::string(tag) + "_name")};
  if (tag == "buffer_mutation") return {updates_weight, spec.at("buffer_name")};
  if (tag == "parameter_mutation") return {updates_weight, spec.at("parameter_name")};
  if (tag == "user_input_mutation") return {updates_input, spec.at("user_input_name")};
  fail("The program has an input or output of the kind {}, which is not supported.", quote(tag));
}

void parse_call(const Json& module, Program& program) {
  const Json& calls = module.at("module_call_graph");
  if (calls.empty()) return;
  const Json& call = calls[0].at("signature");
  if (call.value("forward_arg_names", Json()).is_array())
    program.argument_names = call.at("forward_arg_names");
  program.argument_tree = call.at("in_spec");
  program.result_tree = call.at("out_spec");
  const Json tuples = module.value("treespec_namedtuple_fields", Json::object());
  for (const auto& entry : tuples.items())
    program.tuple_fields[entry.key()] = entry.value().at("field_names");
}

template <class Read>
auto read_json(std::string_view text, Read read) {
  try {
    return read(Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxDepth) fail("The program is nested more than {} deep.", kMaxDepth);
      return true;
    }));
  } catch (const Json::exception& error) {
    fail("The program is malformed: {}", error.what());
  }
}

}  // namespace

const Recorded& GraphDef::recorded(const std::string& name) const {
  if (!values.contains(name)) fail("The program records nothing about {}.", quote(name));
  return values.at(name);
}

Program parse_program(std::string_view json) {
  return read_json(json, [](const Json& root) {
    if (const int major = root.at("schema_version").at("major"); major != kSchemaMajor) {
      fail("The program has schema version {}, and anyshape reads version {}.", major,
           kSchemaMajor);
    }
    const Json& module = root.at("graph_module");
    Program program;
    program.graph = parse_graph(module.at("graph"));
    for (const Json& spec : module.at("signature").at("input_specs"))
      program.input_roles.push_back(parse_role(spec));
    for (const Json& spec : module.at("signature").at("output_specs"))
      program.output_roles.push_back(parse_role(spec));
    if (program.input_roles.size() != program.graph.inputs.size() ||
        program.output_roles.size() != program.graph.outputs.size()) {
      fail("The program's signature does not match its graph.");
    }
    for (const auto& entry : root.at("range_constraints").items()) {
      program.ranges[entry.key()] = {optional_integer(entry.value().at("min_val")),
                                     optional_integer(entry.value().at("max_val"))};
    }
    program.guards = root.value("guards_code", std::vector<std::string>());
    parse_call(module, program);
    return program;
  });
}

std::map<std::string, Payload> parse_payloads(std::string_view json) {
  return read_json(json, [](const Json& root) {
    std::map<std::string, Payload> payloads;
    for (const auto& entry : root.at("config").items()) {
      const bool is_pickled = entry.value().at("use_pickle");
      payloads[entry.key()] = {
          entry.value().at("path_name"), is_pickled,
          is_pickled ? Recorded() : parse_tensor(entry.value().at("tensor_meta"))};
    }
    return payloads;
  });
}

}  // namespace anyshape::torch
