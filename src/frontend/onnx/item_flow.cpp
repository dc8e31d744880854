#include "frontend/onnx/item_flow.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "frontend/onnx/sequence.h"
#include "ir/compose/control_flow.h"

namespace anyshape::onnx {
namespace {

using sym::Int;
using Values = std::vector<Value*>;

/// Null for a tensor.
Sequence* sequence_in(Item& item) {
  auto* optional = std::get_if<Optional>(&item);
  return optional != nullptr ? &optional->content : std::get_if<Sequence>(&item);
}

Packed* packed_in(Item& item) {
  Sequence* sequence = sequence_in(item);
  return sequence != nullptr ? std::get_if<Packed>(&sequence->form) : nullptr;
}

/// Where the item keeps its tensors.
std::vector<Value**> slots_of(Item& item) {
  if (auto* x = std::get_if<Value*>(&item)) return {x};
  std::vector<Value**> slots;
  if (auto* optional = std::get_if<Optional>(&item)) slots.push_back(&optional->is_present);
  auto& form = sequence_in(item)->form;
  if (auto* chunks = std::get_if<Chunks>(&form)) {
    slots.insert(slots.end(), {&chunks->whole, &chunks->length});
  } else if (auto* packed = std::get_if<Packed>(&form)) {
    // Sizes are checked in this order, and a wrong length is the clearest thing to report.
    slots.insert(slots.end(), {&packed->counts, &packed->data, &packed->shapes});
  } else {
    for (Value*& x : std::get<Listed>(form)) slots.push_back(&x);
  }
  return slots;
}

void append_parts(Item item, Values& parts) {
  for (Value** slot : slots_of(item)) parts.push_back(*slot);
}

Values parts_of(const Items& items) {
  Values parts;
  for (const Item& item : items) append_parts(item, parts);
  return parts;
}

/// The item, made of the next tensors instead of its own.
Item with_parts(Item item, Values::const_iterator& next) {
  for (Value** slot : slots_of(item)) *slot = *next++;
  return item;
}

Item packed(Builder& b, Item item) {
  if (Sequence* sequence = sequence_in(item)) sequence->form = pack(b, *sequence);
  return item;
}

/// Makes it plain that a sequence has no element yet, so that a branch which reads one is dropped.
Item plainly_empty(Builder& b, Item item) {
  Sequence* sequence = sequence_in(item);
  if (sequence == nullptr || !is_always_empty(*sequence)) return item;
  sequence->form = Listed();
  auto* optional = std::get_if<Optional>(&item);
  if (optional != nullptr && optional->holds_tensor)
    optional->is_present = b.scalar(0, DType::boolean);
  return item;
}

/// The size, if it means the same inside a function and to its caller.
std::optional<Int> if_common(const Graph& function, const Int& size) {
  const auto is_input = [&](const Int& symbol) {
    return std::ranges::any_of(function.inputs(), [&](const Graph::Input& input) {
      return input.symbol && same(*input.symbol, symbol);
    });
  };
  // The caller works a size out even if the function never runs, so it must always have a value.
  const bool is_common = !size->partial && std::ranges::all_of(sym::symbols_of(size), is_input);
  return is_common ? std::optional(size) : std::nullopt;
}

/// A size inside a function as its caller would write it, if it can.
std::optional<Int> for_caller(const Graph& function, Int size) {
  constexpr int64_t kLongest = 200;
  size = function.facts().simplify(size);
  const std::vector<Sizes::Rule>& rules = function.sizes().rules();
  for (auto rule = rules.rbegin(); rule != rules.rend() && size->size <= kLongest; ++rule) {
    if (rule->kind == Sizes::Rule::Kind::define)
      size = Int(sym::substitute(size, {{rule->symbol, rule->definition}}));
  }
  return if_common(function, size);
}

template <class Translate>
Item with_shared_dims(Item item, const Graph& function, Translate translate) {
  Packed* parts = packed_in(item);
  if (parts == nullptr || !parts->shared) return item;
  for (std::optional<Int>& size : *parts->shared) {
    if (size) size = translate(function, *size);
  }
  return item;
}

/// An item of the caller, as the function sees it.
Item enter(Builder& inner, const Item& outer, Values::const_iterator& next) {
  return plainly_empty(inner, with_shared_dims(with_parts(outer, next), inner.graph(), if_common));
}

/// A result of the function, with only what its caller can know about it.
Item leave(Builder& inner, const Item& result) {
  return with_shared_dims(packed(inner, result), inner.graph(), for_caller);
}

bool is_same(const std::optional<SharedDims>& a, const std::optional<SharedDims>& b) {
  const auto agree = [](const std::optional<Int>& x, const std::optional<Int>& y) {
    return x && y ? same(*x, *y) : !x && !y;
  };
  return a && b ? std::ranges::equal(*a, *b, agree) : !a && !b;
}

/// Makes a packed item stand for the other too. Returns whether that changed it.
bool widen(Item& item, Item other, std::string_view what) {
  Packed* parts = packed_in(item);
  if (parts == nullptr && packed_in(other) == nullptr) return false;
  if (parts == nullptr || describe(item) != describe(other))
    fail("{} {} and {}.", what, describe(item), describe(other));
  const std::optional<SharedDims> before = parts->shared;
  parts->shared = shared_by_both(before, packed_in(other)->shared);
  return !is_same(before, parts->shared);
}

/// What the elements of a carried sequence share is taken from its start, until a body built on
/// that shows otherwise. Then the loop is built again.
class LoopBuilder {
 public:
  LoopBuilder(Builder& b, Items state, const Items& fixed, const BuildItems& body,
              std::set<size_t> appended)
      : b_(b),
        state_(std::move(state)),
        fixed_(fixed),
        body_(body),
        appended_(std::move(appended)) {
    std::erase_if(appended_,
                  [&](size_t i) { return !std::holds_alternative<Sequence>(state_[i]); });
  }

  Items build(Value* condition) {
    for (;;) {
      is_stale_ = false;
      LoopHints hints{{}, [&] { return is_stale_; }};
      Values parts;
      for (size_t i = 0; i < state_.size(); ++i) {
        if (appended_.contains(i)) continue;
        state_[i] = packed(b_, state_[i]);
        const size_t first = parts.size();
        append_parts(state_[i], parts);
        for (size_t part = first; packed_in(state_[i]) != nullptr && part < parts.size(); ++part)
          hints.resized.insert(part);
      }
      const auto body = [&](Builder& inner, const Values& parameters) {
        return next_parts(inner, body_(inner, parameter_items(inner, parameters)));
      };
      if (const auto results = try_repeat(b_, condition, parts, parts_of(fixed_), body, hints))
        return result_items(*results);
    }
  }

 private:
  Items parameter_items(Builder& inner, const Values& parameters) const {
    auto next = parameters.begin();
    Items items;
    for (size_t i = 0; i < state_.size(); ++i) {
      items.push_back(appended_.contains(i)
                          ? Sequence{std::get<Sequence>(state_[i]).dtype, Listed()}
                          : enter(inner, state_[i], next));
    }
    for (const Item& item : fixed_) items.push_back(enter(inner, item, next));
    return items;
  }

  /// The condition, the state, the appended elements, and what the body itself collects.
  Values next_parts(Builder& inner, const Items& results) {
    if (results.size() <= state_.size())
      fail("Its body does not give a condition and a value for each that it carries.");
    Values parts{as_tensor(results[0], "Its condition")};
    Values elements;
    for (size_t i = 0; i < state_.size(); ++i) {
      if (appended_.contains(i)) {
        elements.push_back(std::get<Listed>(std::get<Sequence>(results[1 + i]).form).at(0));
        note_element(inner, i, elements.back());
        continue;
      }
      const Item next = leave(inner, results[1 + i]);
      is_stale_ |= widen(state_[i], next, "Its state goes between");
      append_parts(next, parts);
    }
    parts.insert(parts.end(), elements.begin(), elements.end());
    for (const Item& item : std::span(results).subspan(1 + state_.size()))
      parts.push_back(as_tensor(item, "A value that it collects from its steps"));
    return parts;
  }

  /// Elements can be stacked only if their shape is the same in all steps.
  void note_element(const Builder& inner, size_t index, const Value* element) {
    Shape& shape = element_shapes_[index] = {};
    for (const Int& dim : element->shape()) {
      const std::optional<Int> size = for_caller(inner.graph(), dim);
      if (!size) {
        appended_.erase(index);
        is_stale_ = true;
        return;
      }
      shape.push_back(max(*size, 0));  // It may be negative on a call with no steps.
    }
  }

  Items result_items(const Values& results) {
    auto next = results.begin();
    Items items = state_;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!appended_.contains(i)) items[i] = plainly_empty(b_, with_parts(items[i], next));
    }
    for (const size_t i : appended_) {
      Value* stack = *next++;
      stack = b_.reshape(stack, concatenated({stack->dim(0)}, element_shapes_.at(i)));
      items[i] = chain(b_, std::get<Sequence>(items[i]), unstack(b_, stack, 0));
    }
    items.insert(items.end(), next, results.end());
    return items;
  }

  Builder& b_;
  Items state_;
  const Items& fixed_;
  const BuildItems& body_;
  std::set<size_t> appended_;
  std::map<size_t, Shape> element_shapes_;  // Of those appended to each sequence.
  bool is_stale_ = false;
};

class BranchBuilder {
 public:
  BranchBuilder(Builder& b, const Items& operands, const BuildItems& then_branch,
                const BuildItems& else_branch)
      : b_(b), operands_(operands), then_branch_(then_branch), else_branch_(else_branch) {}

  Items build(Value* condition) {
    const auto as_function = [this](bool holds) {
      return [this, holds](Builder& inner, const Values& parameters) {
        return result_parts(holds, inner, parameters);
      };
    };
    try {
      return result_items(
          choose(b_, condition, parts_of(operands_), as_function(true), as_function(false)));
    } catch (const NoElement&) {
      if (is_inlined_) throw;
    }
    // This is how a loop looks before its list has begun, if its body has `if i > 0: list[-1]`.
    const sym::Bool holds = b_.condition_of(condition);
    b_.require(last_built_ ? !holds : holds, "takes a branch that reads an empty sequence");
    return branch(!last_built_)(b_, operands_);
  }

 private:
  const BuildItems& branch(bool holds) const { return holds ? then_branch_ : else_branch_; }

  Values result_parts(bool holds, Builder& inner, const Values& parameters) {
    last_built_ = holds;
    is_inlined_ = &inner == &b_;
    if (is_inlined_) {
      results_ = branch(holds)(b_, operands_);
      return {};
    }
    auto next = parameters.begin();
    Items given;
    for (const Item& operand : operands_) given.push_back(enter(inner, operand, next));
    Items results = branch(holds)(inner, given);
    for (Item& result : results) result = leave(inner, result);
    if (holds) results_ = results;
    if (results_.size() != results.size())
      fail("Its branches give {} and {} results.", results_.size(), results.size());
    for (size_t i = 0; i < results.size(); ++i) widen(results_[i], results[i], "Its branches give");
    return parts_of(results);
  }

  Items result_items(const Values& parts) {
    if (is_inlined_) return results_;
    auto next = parts.begin();
    for (Item& item : results_) item = plainly_empty(b_, with_parts(item, next));
    return results_;
  }

  Builder& b_;
  const Items& operands_;
  const BuildItems& then_branch_;
  const BuildItems& else_branch_;
  Items results_;  // Of the inlined branch, or else what those of both branches have in common.
  bool last_built_ = true;
  bool is_inlined_ = false;
};

}  // namespace

Items choose_items(Builder& b, Value* condition, const Items& operands,
                   const BuildItems& then_branch, const BuildItems& else_branch) {
  return BranchBuilder(b, operands, then_branch, else_branch).build(condition);
}

Items repeat_items(Builder& b, Value* condition, const Items& state, const Items& fixed,
                   const BuildItems& body, std::set<size_t> appended) {
  return LoopBuilder(b, state, fixed, body, std::move(appended)).build(condition);
}

}  // namespace anyshape::onnx
