// What a name in a graph may stand for. The IR has only tensors, so the others are held as tensors.
#pragma once

#include <optional>
#include <variant>

#include "anyshape/error.h"
#include "ir/graph.h"

namespace anyshape::onnx {

/// Elements whose number is fixed.
using Listed = std::vector<Value*>;

/// A tensor cut along an axis into pieces of one length, of which the last may be shorter.
struct Chunks {
  Value* whole;
  Value* length;  // An int64 scalar.
  int64_t axis;
  bool keeps_axis;  // If not, the length is 1.
};

/// For each axis, the size that all elements of a sequence are known to share.
using SharedDims = std::vector<std::optional<sym::Int>>;

/// Any elements of one rank. All parts are vectors, so a loop can carry them whatever they hold.
struct Packed {
  Value* data;                       // The elements, flattened, one after the other.
  Value* counts;                     // The size of each element.
  Value* shapes;                     // The shape of each element, one after the other.
  std::optional<SharedDims> shared;  // Nothing if there is never an element, and so no rank.
};

struct Sequence {
  DType dtype;
  std::variant<Listed, Chunks, Packed> form;
};

struct Optional {
  Value* is_present;  // A bool scalar.
  Sequence content;
  bool holds_tensor;  // If so, the tensor is the one element of `content`.
};

using Item = std::variant<Value*, Sequence, Optional>;
using Items = std::vector<Item>;

/// An operator needs an element of a sequence that never has one. That is an error only on a call
/// that reaches the operator.
struct NoElement : Error {
  using Error::Error;
};

/// "f32[batch, 3]", "a sequence of float32" or "none".
std::string describe(const Item& item);

/// Throws Error if one is not a tensor. `what` starts that sentence.
Value* as_tensor(const Item& item, std::string_view what);
std::vector<Value*> as_tensors(std::span<const Item> items, std::string_view what);

}  // namespace anyshape::onnx
