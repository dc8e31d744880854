// The symbol table.
#include "symbolic/facts.h"

#include <algorithm>

namespace anyshape::sym {

void Facts::declare(const Int& symbol, Range range, int stage) {
  symbols_[symbol] = {.range = range, .stage = stage, .order = ++next_order_};
  simplified_.erase(symbol);
  ranges_.erase(symbol);
}

void Facts::declare_index(const Int& symbol, const Int& size) {
  const Int last = simplify(size) - 1;
  declare(symbol, {0, std::max<Wide>(range(last).hi, 0)}, INT32_MAX);
  if (!last.is_constant()) edit(symbol).upper.push_back(last);
}

const Facts::Symbol* Facts::find(const Expr& symbol) const {
  if (const auto found = symbols_.find(symbol); found != symbols_.end()) return &found->second;
  return outer_ != nullptr ? outer_->find(symbol) : nullptr;
}

Facts::Symbol& Facts::edit(const Expr& symbol) {
  const Symbol* known = find(symbol);
  return symbols_.try_emplace(symbol, known != nullptr ? *known : Symbol()).first->second;
}

std::pair<int, int> Facts::recency(const Expr& e) const {
  if (e.kind() == Kind::symbol) {
    const Symbol* symbol = find(e);
    return symbol != nullptr ? std::pair(symbol->stage, symbol->order) : std::pair(0, 0);
  }
  std::pair latest(0, 0);
  for (const Expr& arg : e->args) latest = std::max(latest, recency(arg));
  return latest;
}

int Facts::stage(const Expr& e) const { return recency(e).first; }

void Facts::forget_answers() {
  if (!simplified_.empty()) simplified_ = {};
  if (!ranges_.empty()) ranges_ = {};
}

Answer Facts::ask(const Bool& condition) const {
  const Bool simple = simplify(condition);
  if (!simple.is_constant()) return Answer::unknown;
  return simple.is(true) ? Answer::yes : Answer::no;
}

}  // namespace anyshape::sym
