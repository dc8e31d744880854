#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace anyshape {

/// The text in double quotes, with quotes, backslashes and control characters escaped.
std::string quote(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);

/// `to_text` of each item, joined by `separator`.
template <class Range, class ToText>
std::string join(const Range& items, ToText&& to_text, std::string_view separator = ", ") {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!first) result += separator;
    first = false;
    result += to_text(item);
  }
  return result;
}

}  // namespace anyshape
