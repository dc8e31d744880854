#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/scalar.h"
#include "base/text.h"
#include "ir/text.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

constexpr int64_t kMaxInlineElements = 8;

std::string word_or_string(const std::string& name) {
  return Lexer::is_word(name) ? name : quote(name);
}

std::string print_element(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::u64) return fmt::format("{}", read_element<uint64_t>(tensor, index));
  if (!is_float(tensor.dtype())) return fmt::format("{}", read_element<int64_t>(tensor, index));
  double value = read_element<double>(tensor, index);
  if (tensor.dtype() == DType::f32) {
    const auto brief = sym::Expr(sym::parse(fmt::format("{:#}", static_cast<float>(value))));
    if (static_cast<float>(sym::decode_real(brief->value)) == value)
      value = sym::decode_real(brief->value);
  }
  return sym::to_string(sym::Real(value));
}

/// Text would lose the bits of a NaN, which a bit_cast can tell apart.
bool fits_inline(const Tensor& tensor) {
  if (tensor.element_count() > kMaxInlineElements) return false;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    if (std::isnan(read_element<double>(tensor, i))) return false;
  }
  return true;
}

class Printer {
 public:
  Printer(const PrintOptions& options, std::string indent)
      : options_(options), indent_(std::move(indent)) {}

  std::string print(const Graph& graph, bool owns_sizes) {
    const auto clashes = [&](const Graph::Input& input) { return input.name.starts_with(prefix_); };
    while (std::ranges::any_of(graph.inputs(), clashes)) prefix_ += '_';
    std::string text = "graph(" +
                       join(graph.inputs(),
                            [&](const Graph::Input& input) {
                              names_[input.value.get()] = word_or_string(input.name);
                              return word_or_string(input.name) + ": " + to_string(input.declared) +
                                     (input.symbol ? " = " + sym::to_string(*input.symbol) : "");
                            }) +
                       ") {\n";
    if (owns_sizes) {
      for (const Sizes::Rule& rule : graph.sizes().rules())
        text += indent_ + "  " + print(rule) + "\n";
    }
    for (const auto& node : graph.nodes()) text += indent_ + "  " + print(*node) + "\n";
    return text + indent_ + "  return " + names_of(graph.outputs()) + "\n" + indent_ + "}";
  }

 private:
  std::string names_of(const std::vector<Value*>& values) const {
    return join(values, [&](const Value* value) { return names_.at(value); });
  }

  std::string origin(const std::string& text) const {
    return options_.origins && !text.empty() ? " @ " + quote(text) : "";
  }

  std::string print(const Sizes::Rule& rule) const {
    if (rule.kind == Sizes::Rule::Kind::read) return fmt::format("read {}", rule.symbol);
    if (rule.kind == Sizes::Rule::Kind::define)
      return fmt::format("let {} = {}", rule.symbol, rule.definition);
    constexpr std::array kKeywords{"require", "assume", "bound"};
    const Check& check = rule.check;
    std::string text = fmt::format("{} {}", kKeywords[static_cast<size_t>(check.kind)],
                                   sym::to_string(check.condition));
    if (options_.origins && !check.problem.empty()) {
      text += fmt::format(" else {} {}", quote(check.problem), sym::to_string(check.values));
    }
    return text + origin(check.origin);
  }

  std::string print(const Node& node) {
    std::string text = join(node.outputs(), [&](const std::unique_ptr<Value>& value) {
      const std::string& name = names_[value.get()] = fmt::format("{}{}", prefix_, count_++);
      return name + ": " + to_string(value->type());
    });
    std::string arguments = names_of(node.inputs());
    for (const Attribute& attribute : node.op().attributes()) {
      const std::string value =
          std::visit([&](auto* field) { return print_field(*field); }, attribute.field);
      arguments += fmt::format("{}{}={}", arguments.empty() ? "" : ", ", attribute.name, value);
    }
    return fmt::format("{}{}{}({}){}", text, text.empty() ? "" : " = ", node.op().name(), arguments,
                       origin(node.origin()));
  }

  static std::string print_field(bool value) { return value ? "true" : "false"; }
  static std::string print_field(int64_t value) { return std::to_string(value); }
  static std::string print_field(double value) { return sym::to_string(sym::Real(value)); }
  static std::string print_field(const std::string& value) { return quote(value); }
  static std::string print_field(DType dtype) { return std::string(info(dtype).short_name); }
  static std::string print_field(Fn fn) { return std::string(info(fn).name); }
  static std::string print_field(const sym::Expr& e) { return sym::to_string(e); }
  static std::string print_field(const Shape& shape) { return sym::to_string(shape); }

  std::string print_field(const std::shared_ptr<Graph>& body) const {
    return Printer(options_, indent_ + "  ").print(*body, false);
  }
  std::string print_field(const Function& function) const {
    return Printer(options_, indent_ + "  ").print(*function.graph, true);
  }

  std::string print_field(const Tensor& tensor) const {
    std::string text = to_string(Type{tensor.dtype(), to_shape(tensor.shape())});
    if (options_.store_tensor && !fits_inline(tensor)) {
      return fmt::format("{} stored {}", text, options_.store_tensor(tensor));
    }
    text += "{";
    for (int64_t i = 0; i < tensor.element_count(); ++i)
      text += (i > 0 ? ", " : "") + print_element(tensor, i);
    return text + "}";
  }

  const PrintOptions& options_;
  std::string indent_;
  std::string prefix_ = "v";
  std::unordered_map<const Value*, std::string> names_;
  int count_ = 0;
};

}  // namespace

std::string to_string(const Graph& graph, const PrintOptions& options) {
  return Printer(options, "").print(graph, true);
}

}  // namespace anyshape
