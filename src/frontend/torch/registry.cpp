#include "frontend/torch/registry.h"

#include <algorithm>

#include "base/text.h"

namespace anyshape::torch {
namespace {

struct Family {
  std::string_view title;
  Converters converters;
};

const std::vector<Family>& families() {
  static const std::vector<Family> all{
      {"Arithmetic", arithmetic_converters()},
      {"Activations", activation_converters()},
      {"Views and copies", view_converters()},
      {"Joining and repeating", joining_converters()},
      {"New tensors", factory_converters()},
      {"Indexing", indexing_converters()},
      {"Scatters", scatter_converters()},
      {"Reductions", reduction_converters()},
      {"Sorting", ordering_converters()},
      {"Matmul and attention", matmul_converters()},
      {"Normalization", normalization_converters()},
      {"Convolution and pooling", window_converters()},
      {"Padding and resizing", resizing_converters()},
      {"Sizes and control flow", control_converters()},
  };
  return all;
}

const Converter* find_by_name(std::string_view name) {
  static const auto table = [] {
    std::unordered_map<std::string_view, const Converter*> by_name;
    for (const Family& family : families()) {
      for (const Converter& converter : family.converters) {
        for (const std::string_view one : split(converter.names, ' '))
          ANYSHAPE_ASSERT(by_name.emplace(one, &converter).second);
      }
    }
    return by_name;
  }();
  return table.contains(name) ? table.at(name) : nullptr;
}

}  // namespace

Match find_converter(std::string_view target) {
  constexpr std::string_view kAten = "aten.";
  if (!target.starts_with(kAten))
    return {target.find('.') != std::string_view::npos ? find_by_name(target) : nullptr};
  const std::string name(
      target.substr(kAten.size(), target.find('.', kAten.size()) - kAten.size()));
  if (const Converter* converter = find_by_name(name))
    return {converter, false, converter->aliases};
  if (name.ends_with("_copy")) {
    const Converter* view = find_by_name(name.substr(0, name.rfind('_')));
    return {view != nullptr && view->aliases == Aliases::always ? view : nullptr};
  }
  if (!name.ends_with('_')) return {};
  // The in-place form of __and__ is __iand__, and that of add is add_.
  const Converter* plain = find_by_name(name.starts_with("__i") ? "__" + name.substr(3)
                                                                : name.substr(0, name.size() - 1));
  return {plain, true, plain != nullptr ? plain->aliases : Aliases::never};
}

std::string operator_table() {
  std::string text = "| Family | Operators |\n| --- | --- |\n";
  std::string limits = "| Operators | Declined |\n| --- | --- |\n";
  const auto list = [](std::vector<std::string_view> names) {
    std::ranges::sort(names);
    return join(
        names, [](std::string_view name) { return fmt::format("`{}`", name); }, " ");
  };
  for (const Family& family : families()) {
    std::vector<std::string_view> names;
    for (const Converter& converter : family.converters) {
      const std::vector<std::string_view> own = split(converter.names, ' ');
      names.insert(names.end(), own.begin(), own.end());
      if (!converter.limits.empty())
        limits += fmt::format("| {} | {} |\n", list(own), converter.limits);
    }
    text += fmt::format("| {} | {} |\n", family.title, list(names));
  }
  return text + "\n" + limits;
}

}  // namespace anyshape::torch
