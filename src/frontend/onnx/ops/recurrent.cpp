// RNN, GRU and LSTM. The inputs of all steps go through one matmul, and a loop does the rest.
#include <array>

#include "frontend/onnx/ops/gate_activations.h"
#include "frontend/onnx/registry.h"
#include "ir/compose/control_flow.h"

namespace anyshape::onnx {
namespace {

using sym::Int;
using Values = std::vector<Value*>;

enum class Cell : uint8_t { rnn, gru, lstm };

class Layer {
 public:
  Layer(Builder& b, const OnnxNode& node, Cell cell)
      : b_(b),
        node_(node),
        cell_(cell),
        gates_(cell == Cell::rnn ? 1 : (cell == Cell::gru ? 3 : 4)),
        direction_(node.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == 2 ? 2 : 1),
        is_batch_first_(node.int_attribute("layout", 0) != 0),
        x_(time_first(0)) {
    if (node.input(2)->rank() != 3) fail("It needs weights with 3 axes.");
    width_ = node.has("hidden_size") ? node.int_attribute("hidden_size") : node.input(2)->dim(2);
    const std::vector<std::string_view> usual{cell == Cell::rnn ? "Tanh" : "Sigmoid", "Tanh",
                                              "Tanh"};
    activations_ = gate_activations(node, std::span(usual).first(activation_count()), directions_);
    lengths_ = b.broadcast_to(b.size(x_->dim(0)), {x_->dim(1)});
    if (node.optional_input(4) != nullptr) {
      // Looking each length up is what checks it.
      lengths_ = b.take(b.iota(x_->dim(0) + 1), b.reshape(node.input(4), {x_->dim(1)}), 0, false);
    }
  }

  Outputs run() {
    std::array<Values, 3> parts;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const Values results = run_direction(direction);
      for (size_t i = 0; i < results.size(); ++i)
        parts[i].push_back(b_.unsqueeze(results[i], {i == 0 ? 1 : 0}));
    }
    Values outputs;
    for (int64_t i = 0; i < (cell_ == Cell::lstm ? 3 : 2); ++i) {
      Value* y = b_.cast(b_.concat(parts[i], i == 0 ? 1 : 0), node_.input(0)->dtype());
      outputs.push_back(is_batch_first_ ? b_.move_axis(y, y->rank() - 2, 0) : y);
    }
    return outputs;
  }

 private:
  /// Places among the loop's parameters.
  enum Parameter : uint8_t {
    kStep,
    kHidden,
    kMemory,
    kInputs,
    kLengths,
    kRecurrence,
    kBias,
    kPeepholes
  };

  Value* time_first(size_t input) const {
    Value* x = node_.term(input).value();
    if (x->rank() != 3) fail("Its input number {} needs 3 axes.", input + 1);
    return is_batch_first_ ? b_.transpose(x, {1, 0, 2}) : x;
  }

  /// An optional input of this shape for each direction, or else zeros.
  Value* or_zeros(Value* given, const Shape& shape) const {
    const Shape all = concatenated({directions_}, shape);
    return given != nullptr ? b_.reshape(b_.widen(given), all) : b_.filled(all, 0, x_->dtype());
  }

  static Value* pick(Builder& b, Value* x, int64_t direction) {
    return b.squeeze(b.slice(x, 0, direction, 1), {0});
  }

  int64_t activation_count() const { return cell_ == Cell::rnn ? 1 : gates_ - 1; }

  Term activate(const Term& x, int64_t direction, int64_t which) const {
    const Term input = node_.has("clip") && which < 2 ? x.clamped(-node_.float_attribute("clip"),
                                                                  node_.float_attribute("clip"))
                                                      : x;
    return activations_[direction * activation_count() + which](input);
  }

  /// The next hidden state and memory.
  std::pair<Term, Term> step(Builder& b, const Values& v, const Term& inputs,
                             int64_t direction) const {
    const auto part = [&](const Term& all, int64_t first, int64_t count = 1) {
      return Term(b, b.slice(all.value(), all->rank() - 1, width_ * first, width_ * count));
    };
    const Term weights(b, b.transpose(pick(b, v[kRecurrence], direction), {1, 0}));
    const Term bias = part({b, pick(b, v[kBias], direction)}, gates_, gates_);
    const auto recur = [&](const Term& h, int64_t first, int64_t count) {
      return Term(b, b.matmul(h.value(), part(weights, first, count).value())) +
             part(bias, first, count);
    };
    const Term hidden(b, v[kHidden]);
    const Term memory(b, v[kMemory]);
    if (cell_ == Cell::rnn) return {activate(inputs + recur(hidden, 0, 1), direction, 0), memory};
    if (cell_ == Cell::gru) {
      const Term gates = activate(part(inputs, 0, 2) + recur(hidden, 0, 2), direction, 0);
      const Term reset = part(gates, 1);
      const Term remembered = node_.int_attribute("linear_before_reset", 0) != 0
                                  ? reset * recur(hidden, 2, 1)
                                  : recur(reset * hidden, 2, 1);
      return {(1 - part(gates, 0)) * activate(part(inputs, 2) + remembered, direction, 1) +
                  part(gates, 0) * hidden,
              memory};
    }
    const Term sums = inputs + recur(hidden, 0, gates_);
    const auto gate = [&](int64_t number, const Term& seen) {
      const bool peeks = node_.optional_input(7) != nullptr;
      return activate(
          peeks ? part(sums, number) + part({b, pick(b, v[kPeepholes], direction)}, number) * seen
                : part(sums, number),
          direction, 0);
    };
    const Term admitted = gate(0, memory);
    const Term kept = node_.int_attribute("input_forget", 0) != 0 ? 1 - admitted : gate(2, memory);
    const Term next = kept * memory + admitted * activate(part(sums, 3), direction, 1);
    return {gate(1, next) * activate(next, direction, 2), next};
  }

  /// All hidden states, the last one, and the last memory.
  Values run_direction(int64_t direction) const {
    const Int steps = x_->dim(0);
    const Shape state_shape{x_->dim(1), width_};
    // Going backwards over all steps, a row keeps its first state until its own last step comes.
    const bool is_backward = direction_ == 1 || direction == 1;
    Value* bias = or_zeros(node_.optional_input(3), {2 * gates_ * width_});
    Value* weights = pick(b_, or_zeros(node_.input(1), {gates_ * width_, x_->dim(2)}), direction);
    Value* inputs = b_.apply(Fn::add, {b_.matmul(x_, b_.transpose(weights, {1, 0})),
                                       b_.slice(pick(b_, bias, direction), 0, 0, gates_ * width_)});
    const auto start = [&](size_t input) {
      return pick(b_,
                  or_zeros(node_.optional_input(input) != nullptr ? time_first(input) : nullptr,
                           state_shape),
                  direction);
    };
    const Values results = repeat(
        b_, b_.size(steps > 0, DType::boolean), {b_.scalar(0, DType::i64), start(5), start(6)},
        {inputs, b_.unsqueeze(lengths_, {1}), or_zeros(node_.input(2), {gates_ * width_, width_}),
         bias, or_zeros(node_.optional_input(7), {3 * width_})},
        [&](Builder& b, const Values& v) {
          const Term done(b, v[kStep]);
          const Term total(b, b.size(v[kInputs]->dim(0)));
          const Term time = is_backward ? total - 1 - done : done;
          const auto [hidden, memory] =
              step(b, v, {b, b.take(v[kInputs], time.value(), 0)}, direction);
          const Term is_active = time < Term(b, v[kLengths]);
          return Values{(done + 1 < total).value(), (done + 1).value(),
                        where(is_active, hidden, Term(b, v[kHidden])).value(),
                        where(is_active, memory, Term(b, v[kMemory])).value(),
                        where(is_active, hidden, 0).value()};
        });
    Value* all = b_.reshape(results.back(), concatenated({steps}, state_shape));
    // As in ONNX Runtime, a row with no steps ends with zeros.
    const auto last = [&](Value* state) {
      return where(Term(b_, b_.unsqueeze(lengths_, {1})) > 0, Term(b_, state), 0).value();
    };
    return {is_backward ? b_.flip(all, 0) : all, last(results[kHidden]), last(results[kMemory])};
  }

  Builder& b_;
  const OnnxNode& node_;
  Cell cell_;
  int64_t gates_;
  size_t direction_;
  int64_t directions_;
  bool is_batch_first_;
  Value* x_;
  Value* lengths_;
  Int width_;
  std::vector<GateActivation> activations_;
};

template <Cell kCell>
Outputs convert_layer(Builder& b, const OnnxNode& node) {
  return Layer(b, node, kCell).run();
}

}  // namespace

Converters recurrent_converters() {
  return {{"GRU", convert_layer<Cell::gru>},
          {"LSTM", convert_layer<Cell::lstm>},
          {"RNN", convert_layer<Cell::rnn>}};
}

}  // namespace anyshape::onnx
