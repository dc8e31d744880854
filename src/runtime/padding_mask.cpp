#include "runtime/padding_mask.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ir/compose/term.h"
#include "ir/index_map.h"

namespace anyshape {
namespace {

Value* find_mask(Builder& b, const ModelInput& input) {
  const auto found = std::ranges::find(b.graph().inputs(), input.name, &Graph::Input::name);
  return found != b.graph().inputs().end() ? found->value.get()
                                           : b.constant(input.default_value.value());
}

/// Whether axis 1 of the output counts tokens. In a decoder, those are only the new ones.
bool has_token_rows(const Builder& b, const Value* output, const Value* mask) {
  if (output->rank() < 2 || b.facts().refutes(output->dim(0) == mask->dim(0))) return false;
  const Shape shape = b.dims(output);
  const auto is_length = [&](const sym::Int& dim) { return b.facts().proves_equal(dim, shape[1]); };
  // A fixed length may be a width by chance.
  if (shape[1].is_constant())
    return shape.size() > 2 && is_length(mask->dim(1)) &&
           std::none_of(shape.begin() + 2, shape.end(), is_length);
  return std::ranges::any_of(b.graph().inputs(), [&](const Graph::Input& input) {
    const Value* x = input.value.get();
    const bool holds_tokens = x == mask || (x->rank() == 2 && is_integer(x->dtype()));
    return holds_tokens && is_length(x->dim(1));
  });
}

Value* mask_rows(Builder& b, Value* output, Value* mask) {
  b.require(output->dim(0) == mask->dim(0) && output->dim(1) <= mask->dim(1),
            "is [{}, {}], which does not cover an output of [{}, {}]",
            {mask->dim(0), mask->dim(1), output->dim(0), output->dim(1)});
  const Shape index{index_symbol(0), index_symbol(1) + mask->dim(1) - output->dim(1)};
  const Term is_read(b, b.view(b.cast(mask, DType::boolean), output->shape(), index));
  return where(is_read, {b, output}, 0).value();
}

}  // namespace

void apply_padding_mask(Model& model, const std::string& name) {
  const auto input = std::ranges::find(model.inputs, name, &ModelInput::name);
  if (input == model.inputs.end()) {
    fail("padding_mask is {}, but the model's inputs are {}.", quote(name),
         join(model.inputs, [](const ModelInput& other) { return quote(other.name); }));
  }
  if (input->type.shape.size() != 2)
    fail("padding_mask must name a [batch, length] input, but {} is {}.", quote(name),
         to_string(input->type));

  // The first graph knows the most about sizes, and decides for all.
  std::vector<size_t> masked;
  for (Graph& graph : model.graphs) {
    Builder b(graph);
    b.set_origin("The padding mask " + quote(name));
    Value* mask = find_mask(b, *input);
    std::vector<Value*> outputs = graph.outputs();
    for (size_t i = 0; &graph == model.graphs.data() && i < outputs.size(); ++i) {
      // What a PyTorch program writes to its inputs and buffers is no result.
      if (!model.output_names[i].ends_with(".updated") && has_token_rows(b, outputs[i], mask))
        masked.push_back(i);
    }
    for (const size_t i : masked) {
      if (outputs[i]->rank() >= 2) outputs[i] = mask_rows(b, outputs[i], mask);
    }
    graph.set_outputs(std::move(outputs));
  }
  model.notes += fmt::format(
      "Padding mask {} zeroes: {}\n", quote(name),
      masked.empty() ? "no output" : join(masked, [&](size_t i) { return model.output_names[i]; }));
}

}  // namespace anyshape
