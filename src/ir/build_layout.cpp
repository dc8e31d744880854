#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/index_map.h"
#include "ir/ops/layout.h"

namespace anyshape {
namespace {

/// The map in its simplest form, if that is affine.
std::optional<Shape> affine_form(const sym::Facts& facts, const Shape& shape, Shape index) {
  const int64_t rank = std::ssize(shape);
  Shape coordinates = index_range(0, rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (shape[axis].is(1)) coordinates[axis] = 0;
  }
  index = at_index(std::move(index), coordinates);
  if (!is_affine(index, rank)) index = simplify(index_facts(facts, shape), std::move(index));
  return is_affine(index, rank) ? std::optional(simplify(facts, std::move(index))) : std::nullopt;
}

/// As affine_form, for a map of our own making. It must not divide by a size, which may be 0.
std::optional<Shape> shortcut(const sym::Facts& facts, const Shape& shape, Shape index) {
  std::optional<Shape> affine = affine_form(facts, shape, std::move(index));
  const auto is_partial = [](const sym::Int& e) { return e->partial; };
  return affine && std::ranges::none_of(*affine, is_partial) ? affine : std::nullopt;
}

/// Where the node that makes `x` finds x[index] in one of its operands, if that is known.
std::optional<std::pair<Value*, Shape>> look_through(const Builder& b, const Value* x,
                                                     const Shape& shape, const Shape& index) {
  if (const auto* view = x->made_by<View>())
    return std::pair(x->operand(0), at_index(view->index, index));
  if (x->made_by<Reshape>() != nullptr) {
    return std::pair(x->operand(0),
                     at_index(reshape_index(b.dims(x->operand(0)), b.dims(x)), index));
  }
  if (const auto* concat = x->made_by<Concat>()) {
    const sym::Facts facts = index_facts(b.facts(), shape);
    sym::Int position = index[concat->axis];
    for (Value* part : x->node()->inputs()) {
      const sym::Int& length = part->dim(concat->axis);
      if (facts.proves(position >= 0 && position < length)) {
        return std::pair(part, with_dim(index, concat->axis, position));
      }
      position = position - length;
    }
  }
  return std::nullopt;
}

bool has_axis(const std::vector<int64_t>& axes, int64_t axis) {
  return std::ranges::count(axes, axis) > 0;
}

}  // namespace

Value* Builder::view(Value* x, Shape shape, Shape index) {
  shape = simplify(facts(), std::move(shape));
  std::optional<Shape> affine = affine_form(facts(), shape, std::move(index));
  ANYSHAPE_ASSERT(affine.has_value());
  const auto is_identity = [&] {
    return same(shape, dims(x)) &&
           same(*affine, *affine_form(facts(), shape, index_range(0, x->rank())));
  };
  while (!is_identity()) {
    const auto source = look_through(*this, x, shape, *affine);
    std::optional<Shape> direct = source ? shortcut(facts(), shape, source->second) : std::nullopt;
    if (!direct) return add(View(std::move(shape), std::move(*affine)), {x});
    x = source->first;
    affine = std::move(direct);
  }
  return x;
}

Value* Builder::reshape(Value* x, Shape shape) {
  require(sym::product(shape) == sym::product(x->shape()), "cannot make {} elements out of {}",
          {sym::product(shape), sym::product(x->shape())});
  return reinterpret(x, std::move(shape));
}

Value* Builder::reinterpret(Value* x, Shape shape) {
  shape = simplify(facts(), std::move(shape));
  if (x->made_by<Reshape>() != nullptr) x = x->operand(0);
  const Shape index = reshape_index(dims(x), shape);
  if (const auto direct = shortcut(facts(), shape, index)) return view(x, shape, *direct);
  // Merging axes that a view has split or broadcast may still be a view of its operand.
  if (const auto* inner = x->made_by<View>()) {
    if (const auto direct = shortcut(facts(), shape, at_index(inner->index, index))) {
      return view(x->operand(0), shape, *direct);
    }
  }
  return add(Reshape(std::move(shape)), {x});
}

Value* Builder::transpose(Value* x, const std::vector<int64_t>& order) {
  Shape shape;
  Shape index(order.size());
  for (const int64_t axis : order) {
    index[axis] = index_symbol(std::ssize(shape));
    shape.push_back(x->dim(axis));
  }
  return view(x, std::move(shape), std::move(index));
}

Value* Builder::move_axis(Value* x, int64_t from, int64_t to) {
  std::vector<int64_t> order(x->rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Value* Builder::unsqueeze(Value* x, const std::vector<int64_t>& axes) {
  Shape shape;
  Shape index;
  for (int64_t axis = 0; axis < x->rank() + std::ssize(axes); ++axis) {
    shape.push_back(has_axis(axes, axis) ? sym::Int(1) : x->dim(std::ssize(index)));
    if (!has_axis(axes, axis)) index.push_back(index_symbol(axis));
  }
  return view(x, std::move(shape), std::move(index));
}

Value* Builder::squeeze(Value* x, const std::vector<int64_t>& axes) {
  Shape shape;
  Shape index;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (has_axis(axes, axis)) {
      require(x->dim(axis) == 1, "cannot remove axis {}, whose size is {} and not 1",
              {axis, x->dim(axis)});
      index.emplace_back(0);
    } else {
      index.push_back(index_symbol(std::ssize(shape)));
      shape.push_back(x->dim(axis));
    }
  }
  return view(x, std::move(shape), std::move(index));
}

Value* Builder::slice(Value* x, int64_t axis, const sym::Int& start, const sym::Int& count,
                      const sym::Int& step) {
  return view(x, with_dim(x->shape(), axis, count),
              with_dim(index_range(0, x->rank()), axis, start + step * index_symbol(axis)));
}

Value* Builder::concat(std::vector<Value*> parts, int64_t axis) {
  const Shape first = parts[0]->shape();
  for (Value*& part : parts) {
    if (part->rank() != std::ssize(first) || part->dtype() != parts[0]->dtype()) {
      fail("It cannot join {} and {}.", to_string(parts[0]->type()), to_string(part->type()));
    }
    for (int64_t other = 0; other < part->rank(); ++other) {
      if (other == axis) continue;
      require(part->dim(other) == first[other],
              "cannot join tensors whose axis {} has sizes {} and {}",
              {other, first[other], part->dim(other)});
    }
    part = view(part, with_dim(first, axis, part->dim(axis)), index_range(0, part->rank()));
  }
  Value* any = parts[0];
  std::erase_if(parts, [&](const Value* part) { return part->dim(axis).is(0); });
  if (parts.size() <= 1) return parts.empty() ? any : parts[0];
  return add(Concat(axis), parts);
}

}  // namespace anyshape
