// The converter for each operator.
#pragma once

#include "frontend/torch/node.h"

namespace anyshape::torch {

/// When the results share memory with the first argument, so that writing to one changes the other.
enum class Aliases : uint8_t { never, always, if_viewable, if_unchanged };

struct Converter {
  /// Separated by spaces. An ATen operator goes by its bare name, which covers all its overloads,
  /// its in-place form and the copying form of a view.
  std::string_view names;
  Outputs (*convert)(Builder&, const AtenNode&);
  Aliases aliases = Aliases::never;
  /// The uses that it declines, for the manual.
  std::string_view limits = {};
};
using Converters = std::vector<Converter>;

// One list for each file under ops/.
Converters activation_converters();
Converters arithmetic_converters();
Converters control_converters();
Converters factory_converters();
Converters indexing_converters();
Converters joining_converters();
Converters matmul_converters();
Converters normalization_converters();
Converters ordering_converters();
Converters reduction_converters();
Converters resizing_converters();
Converters scatter_converters();
Converters view_converters();
Converters window_converters();

struct Match {
  const Converter* converter = nullptr;
  bool is_in_place = false;
  Aliases aliases = Aliases::never;
};
/// The converter is null if there is none.
Match find_converter(std::string_view target);

/// The manual's table of operators, in Markdown.
std::string operator_table();

}  // namespace anyshape::torch
