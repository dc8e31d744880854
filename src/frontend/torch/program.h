// An exported program, as the JSON of PyTorch's export schema describes it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include <unordered_set>
#include "anyshape/dtype.h"
#include "symbolic/expr.h"

namespace anyshape::torch {

/// A size as PyTorch traced it. Only those of inputs are believed.
struct RecordedSize {
  std::optional<int64_t> fixed;
  std::string expression;  // In sympy's srepr form, unless it is fixed.
  std::optional<int64_t> example;
};

/// What was recorded about a tensor or a number.
struct Recorded {
  DType dtype = DType::f32;
  std::string unsupported;  // Why no engine can hold it, if so.
  bool is_number = false;
  std::vector<RecordedSize> sizes;  // For a number, its value.
  std::vector<RecordedSize> strides;
  RecordedSize offset;
};

struct GraphDef;

struct Argument {
  /// One that is `ignorable`, such as a device or a memory format, changes no value.
  enum class Kind : uint8_t {
    none,
    name,
    number,
    string,
    dtype,
    list,
    graph,
    ignorable,
    unsupported
  };

  Kind kind = Kind::none;
  std::string text = {};  // The name, the string, or what is not supported.
  sym::Expr number = {};
  DType dtype = DType::f32;
  std::vector<Argument> items = {};
  std::shared_ptr<const GraphDef> graph = {};
};

struct NodeDef {
  std::string target;  // Such as "aten.add.Tensor" or "operator.add".
  std::string place;   // Such as "model.py:17", in the user's code. May be empty.
  std::string source;  // That line.
  std::vector<std::pair<std::string, Argument>> arguments;
  std::vector<std::string> results;  // "" for one that is None.

  std::string origin() const { return place.empty() ? target : target + " at " + place; }
};

struct GraphDef {
  std::vector<Argument> inputs;
  std::vector<NodeDef> nodes;
  std::vector<Argument> outputs;
  std::unordered_map<std::string, Recorded> values;
  std::unordered_set<std::string> names_read;

  /// Throws Error if nothing was recorded.
  const Recorded& recorded(const std::string& name) const;
};

struct Program {
  /// What an input or an output of the graph is to the module.
  struct Role {
    enum class Kind : uint8_t { user, weight, updates_weight, updates_input };
    Kind kind;
    std::string target;  // The weight's or the input's name.
  };
  struct Range {
    std::optional<int64_t> min;
    std::optional<int64_t> max;
  };

  GraphDef graph;
  std::vector<Role> input_roles;
  std::vector<Role> output_roles;
  std::map<std::string, Range> ranges;  // By an infix expression.
  std::vector<std::string> guards;      // Python expressions.

  // How the module is called. Empty for a part of a graph.
  std::vector<std::string> argument_names;
  std::string argument_tree;
  std::string result_tree;
  std::map<std::string, std::vector<std::string>> tuple_fields;
};

/// Where a weight lies in a .pt2 archive.
struct Payload {
  std::string file;
  bool is_pickled;
  Recorded tensor;
};

// Both throw Error.
Program parse_program(std::string_view json);
std::map<std::string, Payload> parse_payloads(std::string_view json);

}  // namespace anyshape::torch
