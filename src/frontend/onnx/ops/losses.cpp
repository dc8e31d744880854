#include "frontend/onnx/registry.h"

namespace anyshape::onnx {
namespace {

Value* negative_log_likelihood(Builder& b, const OnnxNode& node, Value* logs) {
  if (logs->rank() < 2 || node.input(1)->rank() != logs->rank() - 1)
    fail("It needs one target for each set of classes.");
  Term target =
      Term(b, b.broadcast_to(node.input(1), b.squeeze(b.slice(logs, 1, 0, 1), {1})->shape()))
          .to(DType::i64);
  Term counts(b, b.filled(target->shape(), 1, DType::boolean));
  if (node.has("ignore_index"))
    counts = !target(Fn::equal, Term(b, b.size(sym::Int(node.int_attribute("ignore_index")))));
  target = where(counts, target, 0);
  const Term picked(b,
                    b.squeeze(b.take_along(logs, b.unsqueeze(target.value(), {1}), 1, false), {1}));
  const Term weight = where(counts,
                            node.optional_input(2) != nullptr
                                ? Term(b, b.take(node.term(2).value(), target.value(), 0))
                                : picked.number(1),
                            0);
  const Term loss = where(counts, -picked * weight, 0);
  const auto total = [&](const Term& x) {
    return Term(b, b.reshape(b.reduce(Fn::add, x.value(), all_axes(x->rank())), {}));
  };
  const size_t reduction = node.choice("reduction", {"mean", "sum", "none"});
  return (reduction == 2 ? loss : (reduction == 1 ? total(loss) : total(loss) / total(weight)))
      .to(node.input(0)->dtype())
      .value();
}

Outputs convert_cross_entropy(Builder& b, const OnnxNode& node) {
  Value* logs = b.log_softmax(node.term(0).value(), {to_axis(1, node.input(0)->rank())});
  return std::vector{negative_log_likelihood(b, node, logs), b.cast(logs, node.input(0)->dtype())};
}

}  // namespace

Converters loss_converters() {
  return {
      {"NegativeLogLikelihoodLoss",
       [](Builder& b, const OnnxNode& node) -> Outputs {
         return negative_log_likelihood(b, node, node.term(0).value());
       }},
      {"SoftmaxCrossEntropyLoss", convert_cross_entropy},
  };
}

}  // namespace anyshape::onnx
