#include "ir/sizes.h"

#include <fmt/format.h>

#include "base/error.h"
#include "symbolic/text.h"

namespace anyshape {

std::string describe(const Check& check,
                     const std::function<std::string(const sym::Int&)>& to_text) {
  std::string text = check.problem;
  size_t position = 0;
  for (const sym::Int& value : check.values) {
    position = text.find("{}", position);
    if (position == std::string::npos) break;
    const std::string filled = to_text(value);
    text.replace(position, 2, filled);
    position += filled.size();
  }
  return text;
}

std::string explain_failure(const Check& check, const sym::ExprMap<sym::Wide>& values) {
  const std::string problem = describe(check, [&](const sym::Int& size) {
    const sym::Wide value = sym::evaluate(size, values);
    return value == sym::kUndefined ? sym::to_string(size) : fmt::format("{}", value);
  });
  return fmt::format("{} {}.", check.origin.empty() ? "The model" : check.origin,
                     problem.empty() ? "needs " + sym::to_string(check.condition) : problem);
}

void Sizes::declare_input(const Shape& shape) {
  for (const sym::Int& dim : shape) {
    if (dim.kind() == sym::Kind::symbol && !facts_.is_declared(dim)) {
      facts_.declare(dim, sym::Range::size());
    }
  }
}

void Sizes::require_new(const sym::Int& symbol) const {
  if (symbol.kind() != sym::Kind::symbol || facts_.is_declared(symbol)) {
    fail("{} is not a new symbol.", symbol);
  }
}

void Sizes::declare_integer(const sym::Int& symbol) {
  require_new(symbol);
  facts_.declare(symbol, sym::Range::int64());
}

void Sizes::declare_read(const sym::Int& symbol) {
  require_new(symbol);
  facts_.declare(symbol, sym::Range::int64(), ++stage_);
  rules_.push_back({Rule::Kind::read, symbol});
}

void Sizes::define(const sym::Int& symbol, const sym::Int& definition) {
  require_new(symbol);
  facts_.declare(symbol, facts_.range(definition), facts_.stage(definition));
  rules_.push_back({Rule::Kind::define, symbol, definition});
}

void Sizes::add(Check check) {
  facts_.assume(check.condition);
  rules_.push_back({.kind = Rule::Kind::check, .check = std::move(check)});
}

sym::Int Sizes::unused_symbol(std::string_view stem) const {
  for (size_t number = rules_.size();; ++number) {
    sym::Int candidate = sym::symbol(fmt::format("{}{}", stem, number));
    if (!facts_.is_declared(candidate)) return candidate;
  }
}

}  // namespace anyshape
