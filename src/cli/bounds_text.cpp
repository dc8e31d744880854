#include "cli/bounds_text.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace anyshape::cli {
namespace {

/// The name and the bounds of each axis. No axes, if the text is malformed.
std::pair<std::string, std::vector<Bounds>> parse(std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) return {};
  std::vector<std::vector<int64_t>> shapes;
  for (const std::string_view shape : split(text.substr(equals + 1), ':')) {
    shapes.emplace_back();
    for (const std::string_view size : split(shape, 'x')) {
      const auto [end, error] =
          std::from_chars(size.begin(), size.end(), shapes.back().emplace_back());
      if (error != std::errc() || end != size.end() || shapes.back().back() < 0) return {};
    }
    if (shapes.size() > 3 || shapes.back().size() != shapes[0].size()) return {};
  }
  std::vector<Bounds> axes;
  for (size_t axis = 0; axis < shapes[0].size(); ++axis) {
    axes.push_back({shapes[0][axis],
                    shapes.size() == 3 ? std::optional(shapes[1][axis]) : std::nullopt,
                    shapes.back()[axis]});
  }
  return {std::string(text.substr(0, equals)), axes};
}

}  // namespace

void add_dim(std::string_view text, CompileOptions& options) {
  const auto [name, axes] = parse(text);
  if (axes.size() != 1)
    fail("needs NAME=SIZE, NAME=MIN:MAX or NAME=MIN:OPT:MAX, but got {}", quote(text));
  if (!options.dims.emplace(name, axes[0]).second) fail("names {} twice", quote(name));
}

void add_shape(std::string_view text, CompileOptions& options) {
  const auto [name, axes] = parse(text);
  if (axes.empty())
    fail("needs shapes of one rank, as in INPUT=1x16:8x512, but got {}", quote(text));
  if (!options.inputs.emplace(name, axes).second) fail("names {} twice", quote(name));
}

}  // namespace anyshape::cli
