#include <algorithm>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/index_map.h"
#include "ir/ops.h"

namespace anyshape {
namespace {

/// The name of the input whose elements `x` holds unchanged, or "".
std::string source_input(const Graph& graph, const Value* x) {
  while (x->made_by<View>() != nullptr || x->made_by<Reshape>() != nullptr ||
         x->made_by<Cast>() != nullptr) {
    x = x->operand(0);
  }
  const auto found = std::ranges::find_if(
      graph.inputs(), [&](const Graph::Input& input) { return input.value.get() == x; });
  return found != graph.inputs().end() ? found->name : "";
}

}  // namespace

Value* Builder::gather(Value* table, std::vector<Value*> indices) {
  Gather op(indices.size() == 1 ? source_input(graph_, indices[0]) : "");
  for (Value*& index : indices) {
    if (!is_integer(index->dtype()))
      fail("Its indices must be integers, but are {}.", name(index->dtype()));
    index = cast(index, DType::i64);
  }
  indices.insert(indices.begin(), table);
  return add(std::move(op), std::move(indices));
}

Value* Builder::take(Value* x, Value* indices, int64_t axis) {
  const Shape before = axes(x->shape(), 0, axis);
  const Shape after = axes(x->shape(), axis + 1, x->rank());
  const Shape shape = concatenated(concatenated(before, indices->shape()), after);
  const int64_t end = axis + indices->rank();

  const Shape table_shape = concatenated(concatenated({x->dim(axis)}, before),
                                         concatenated(Shape(indices->rank(), 1), after));
  const Shape table_index = concatenated(concatenated(index_range(1, axis + 1), {index_symbol(0)}),
                                         index_range(end + 1, std::ssize(shape) + 1));
  return gather(view(x, table_shape, table_index), {view(indices, shape, index_range(axis, end))});
}

Value* Builder::take_along(Value* x, Value* indices, int64_t axis) {
  if (x->rank() != indices->rank()) {
    fail("It needs indices of the same rank as {}, but got {}.", to_string(x->type()),
         to_string(indices->type()));
  }
  for (int64_t other = 0; other < x->rank(); ++other) {
    if (other == axis) continue;
    require(indices->dim(other) <= x->dim(other),
            "has {} indices along axis {}, where the data has size {}",
            {indices->dim(other), other, x->dim(other)});
  }
  const Shape table_shape = concatenated({x->dim(axis)}, with_dim(indices->shape(), axis, 1));
  return gather(
      view(x, table_shape, with_dim(index_range(1, x->rank() + 1), axis, index_symbol(0))),
      {indices});
}

Value* Builder::index(Value* x, std::vector<Value*> indices, int64_t batch) {
  const int64_t count = std::ssize(indices);
  const Shape picks = indices[0]->shape();
  const int64_t rank = std::ssize(picks);
  for (int64_t axis = 0; axis < batch; ++axis) {
    require(picks[axis] == x->dim(axis), "has indices for a batch of {} and data for a batch of {}",
            {picks[axis], x->dim(axis)});
  }
  const Shape rest = axes(x->shape(), batch + count, x->rank());
  for (Value*& index : indices)
    index = view(index, concatenated(picks, rest), index_range(0, rank));

  const Shape table_shape =
      concatenated(concatenated(axes(x->shape(), batch, batch + count), axes(picks, 0, batch)),
                   concatenated(Shape(rank - batch, 1), rest));
  const Shape table_index =
      concatenated(concatenated(index_range(count, count + batch), index_range(0, count)),
                   index_range(count + rank, std::ssize(table_shape)));
  return gather(view(x, table_shape, table_index), std::move(indices));
}

}  // namespace anyshape
