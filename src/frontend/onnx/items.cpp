#include "frontend/onnx/items.h"

#include "base/error.h"

namespace anyshape::onnx {

std::string describe(const Item& item) {
  if (const auto* sequence = std::get_if<Sequence>(&item))
    return fmt::format("a sequence of {}", name(sequence->dtype));
  if (const auto* optional = std::get_if<Optional>(&item)) {
    return fmt::format("an optional {} of {}", optional->holds_tensor ? "tensor" : "sequence",
                       name(optional->content.dtype));
  }
  const Value* x = std::get<Value*>(item);
  return x != nullptr ? to_string(x->type()) : "none";
}

Value* as_tensor(const Item& item, std::string_view what) {
  if (const auto* x = std::get_if<Value*>(&item)) return *x;
  fail("{} must be a tensor, but is {}.", what, describe(item));
}

std::vector<Value*> as_tensors(std::span<const Item> items, std::string_view what) {
  std::vector<Value*> values;
  for (const Item& item : items) values.push_back(as_tensor(item, what));
  return values;
}

}  // namespace anyshape::onnx
