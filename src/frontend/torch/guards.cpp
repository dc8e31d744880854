#include "frontend/torch/guards.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "frontend/torch/expressions.h"
#include "frontend/torch/signature.h"
#include "symbolic/text.h"

namespace anyshape::torch {
namespace {

using sym::Int;

/// As in PyTorch, a lower bound up to this admits sizes 0 and 1 as well.
constexpr int64_t kVacuousMinimum = 2;

/// A recorded size of the form scale * symbol + offset, which is all that export allows an input.
struct Linear {
  Int symbol;
  sym::Wide scale;
  sym::Wide offset;

  Int expression() const { return symbol * scale + offset; }
};

std::optional<Linear> as_linear(const RecordedSize& size) {
  if (size.expression.empty()) return std::nullopt;
  const Int e = parse_srepr(size.expression);
  const Shape symbols = sym::symbols_of(e);
  if (symbols.size() != 1) return std::nullopt;
  const auto at = [&](sym::Wide value) { return sym::evaluate(e, {{symbols[0], value}}); };
  const Linear linear{symbols[0], at(1) - at(0), at(0)};
  return same(linear.expression(), e) && linear.scale > 0 ? std::optional(linear) : std::nullopt;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
}

/// The range of the size itself, and that which follows from the range of its symbol.
Bounds exported_range(const Program& program, const Linear& size) {
  Bounds bounds{INT64_MIN};
  const auto narrow = [&](const std::string& key, sym::Wide scale, sym::Wide offset) {
    if (!program.ranges.contains(key)) return;
    const Program::Range& range = program.ranges.at(key);
    const auto scaled = [&](int64_t limit) {
      return static_cast<int64_t>(std::min<sym::Wide>(limit * scale + offset, INT64_MAX));
    };
    if (range.min && *range.min > kVacuousMinimum)
      bounds.min = std::max(bounds.min, scaled(*range.min));
    if (range.max) bounds.max = std::min(bounds.max.value_or(INT64_MAX), scaled(*range.max));
  };
  std::string key = sym::to_string(size.expression());
  replace_all(key, " * ", "*");
  narrow(key, 1, 0);
  narrow(size.symbol->name, size.scale, size.offset);
  return bounds;
}

std::string describe_range(const Bounds& bounds) {
  if (!bounds.max) return fmt::format("{} and up", std::max<int64_t>(bounds.min, 0));
  return bounds.min == bounds.max
             ? fmt::format("only {}", bounds.min)
             : fmt::format("{} to {}", std::max<int64_t>(bounds.min, 0), *bounds.max);
}

std::string describe_axis(const UserInput& input, size_t axis) {
  return input.recorded->is_number ? "input " + quote(input.name)
                                   : fmt::format("axis {} of input {}", axis, quote(input.name));
}

/// Puts the engine's sizes in the place of what guards call them.
class GuardReader {
 public:
  void add(const std::vector<std::string>& spellings, const std::string& suffix,
           const std::string& shown, const Int& size) {
    for (const std::string& spelling : spellings)
      names_.push_back({spelling + suffix, shown, fmt::format("size{}", sizes_.size())});
    sizes_[sym::symbol(fmt::format("size{}", sizes_.size()))] = size;
  }

  void require(Builder& b, const std::string& guard) {
    // The engine's answer does not depend on how an input is laid out in memory.
    if (guard.find(".stride()") != std::string::npos ||
        guard.find(".storage_offset()") != std::string::npos)
      return;
    std::ranges::sort(names_, std::greater(),
                      [](const Name& name) { return name.spelling.size(); });
    std::string code = guard;
    std::string shown = guard;
    for (const Name& name : names_) {
      replace_all(code, name.spelling, name.symbol);
      replace_all(shown, name.spelling, name.shown);
    }
    try {
      const sym::Bool condition(parse_python(code));
      for (const Int& symbol : sym::symbols_of(condition)) {
        if (!sizes_.contains(symbol)) fail("{} is not one of its inputs.", symbol);
      }
      b.require(sym::Bool(sym::substitute(condition, sizes_)),
                fmt::format("was traced only for sizes where {}", shown));
    } catch (const Error& error) {
      fail("Cannot enforce the program's guard {}. {}", quote(shown), error.what());
    }
  }

 private:
  struct Name {
    std::string spelling;
    std::string shown;
    std::string symbol;
  };
  std::vector<Name> names_;
  sym::ExprMap<sym::Expr> sizes_;
};

/// The bounds that the options give an axis, each with the words for it.
std::vector<std::pair<Bounds, std::string>> given_bounds(const UserInput& input,
                                                         const ModelInput& described, size_t axis,
                                                         const CompileOptions& options) {
  std::vector<std::pair<Bounds, std::string>> given;
  const Int& label = described.size_label ? *described.size_label : described.type.shape[axis];
  if (!label.is_constant() && options.dims.contains(label->name))
    given.emplace_back(options.dims.at(label->name), "dim " + quote(label->name));
  const auto by_input = options.inputs.find(input.name);
  if (by_input != options.inputs.end() && by_input->second.size() == described.type.shape.size() &&
      !described.size_label) {
    given.emplace_back(by_input->second[axis], describe_axis(input, axis));
  }
  return given;
}

}  // namespace

void require_guards(Builder& b, const Program& program, const std::vector<UserInput>& inputs,
                    const std::vector<Value*>& values) {
  const std::vector<std::vector<std::string>> spellings = input_spellings(program);
  b.set_origin("The exported program");
  GuardReader reader;
  sym::ExprMap<Int> solved;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const UserInput& input = inputs[i];
    const bool is_number = input.recorded->is_number;
    if (is_number && input.recorded->dtype != DType::i64) continue;
    const Shape sizes = is_number ? b.sizes_of(values[i]) : values[i]->shape();
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Int& size = sizes[axis];
      reader.add(spellings[input.position], is_number ? "" : fmt::format(".size()[{}]", axis),
                 is_number ? input.name : fmt::format("{}.shape[{}]", input.name, axis), size);
      const std::optional<Linear> linear = as_linear(input.recorded->sizes[axis]);
      if (!linear) continue;
      const Int& symbol =
          solved.try_emplace(linear->symbol, floor_div(size - linear->offset, linear->scale))
              .first->second;
      b.require(size == symbol * linear->scale + linear->offset,
                fmt::format("has {} as {}, which {{}} is not", describe_axis(input, axis),
                            linear->expression()),
                {size});
      const Bounds range = exported_range(program, *linear);
      b.require(size >= range.min && size <= range.max.value_or(INT64_MAX),
                fmt::format("allows {} for {}, not {{}}", describe_range(range),
                            describe_axis(input, axis)),
                {size});
    }
  }
  for (const std::string& guard : program.guards) reader.require(b, guard);
}

void check_bounds(const Program& program, const std::vector<UserInput>& inputs,
                  const std::vector<ModelInput>& described, const CompileOptions& options) {
  struct Claim {
    std::optional<sym::Wide> limit;  // On the symbol.
    std::string text;
  };
  sym::ExprMap<std::array<Claim, 2>> claims;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Recorded& recorded = *inputs[i].recorded;
    for (size_t axis = 0;
         axis < recorded.sizes.size() && (!recorded.is_number || described[i].size_label); ++axis) {
      const std::optional<Linear> size = as_linear(recorded.sizes[axis]);
      const std::optional<int64_t> fixed = recorded.sizes[axis].fixed;
      const Bounds allowed =
          size ? exported_range(program, *size) : Bounds{fixed.value_or(0), {}, fixed};
      for (const auto& given : given_bounds(inputs[i], described[i], axis, options)) {
        const Bounds& bounds = given.first;
        const std::string text = fmt::format("{} for {}", describe_range(bounds), given.second);
        if ((bounds.min > 0 && bounds.min < allowed.min) ||
            (bounds.max && allowed.max && bounds.max > allowed.max)) {
          fail(
              "The bounds ask for {}, but the program was exported for {}.\n  Narrow the bounds, "
              "or export it with a wider range.",
              text, describe_range(allowed));
        }
        if (!size) continue;
        const auto claim = [&](size_t side, sym::Wide limit) {
          Claim& earlier = claims[size->symbol][side];
          if (earlier.limit && earlier.limit != limit) {
            fail(
                "The bounds ask for {} and {}, but the program ties these sizes together.\n  Give "
                "them matching bounds.",
                earlier.text, text);
          }
          earlier = {limit, text};
        };
        if (bounds.min > 0) claim(0, ceil_div(Int(bounds.min - size->offset), size->scale)->value);
        if (bounds.max) claim(1, floor_div(Int(*bounds.max - size->offset), size->scale)->value);
      }
    }
  }
}

}  // namespace anyshape::torch
