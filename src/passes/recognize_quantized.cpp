// A model that is already quantized multiplies (codes - zero) * scale on both sides. Multiplying
// out leaves a matmul of the codes, and corrections that are sums of rows and columns.
#include <algorithm>
#include "base/memory.h"
#include "ir/compose/term.h"
#include "ir/evaluate.h"
#include "ir/index_map.h"
#include "ir/ops.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace anyshape {
namespace {

constexpr int64_t kWidth = Linear::kPanelWidth;

/// (codes - zero) * scale, all of one shape. The last two may be null.
struct Coded {
  Value* codes;
  Value* zero = nullptr;
  Value* scale = nullptr;
};

/// The scalar that `x` repeats, if it does.
Value* repeated_scalar(Builder& b, Value* x) {
  const auto* view = x->made_by<View>();
  if (view == nullptr) return sym::product(x->shape()).is(1) ? b.reinterpret(x, {}) : nullptr;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (view->varies_along(axis)) return nullptr;
  }
  return b.view(x->operand(0), {}, view->index);
}

std::optional<Coded> find_codes(Builder& b, Value* x);

/// Padding with zeros is padding the codes with their zero.
std::optional<Coded> find_padded_codes(Builder& b, const Node& concat) {
  const auto is_padding = [](const Value* part) { return uniform_value(part) == 0; };
  if (std::ranges::count_if(concat.inputs(), std::not_fn(is_padding)) != 1) return std::nullopt;
  const std::optional<Coded> inner =
      find_codes(b, *std::ranges::find_if_not(concat.inputs(), is_padding));
  if (!inner) return std::nullopt;
  Value* zero =
      inner->zero != nullptr ? repeated_scalar(b, inner->zero) : b.scalar(0, inner->codes->dtype());
  Value* scale = inner->scale != nullptr ? repeated_scalar(b, inner->scale) : nullptr;
  if (zero == nullptr || (scale == nullptr) != (inner->scale == nullptr)) return std::nullopt;
  std::vector<Value*> parts;
  for (const Value* part : concat.inputs())
    parts.push_back(is_padding(part) ? b.view(zero, part->shape(), {}) : inner->codes);
  const Shape& shape = concat.output()->shape();
  return Coded{b.add(*concat.as<Concat>(), parts), b.view(zero, shape, {}),
               scale != nullptr ? b.view(scale, shape, {}) : nullptr};
}

std::optional<Coded> find_codes(Builder& b, Value* x) {
  const auto* view = x->made_by<View>();
  if (view != nullptr || x->made_by<Reshape>() != nullptr) {
    std::optional<Coded> coded = find_codes(b, x->operand(0));
    for (const auto part : {&Coded::codes, &Coded::zero, &Coded::scale}) {
      if (!coded || *coded.*part == nullptr) continue;
      Value*& value = *coded.*part;
      value = view != nullptr ? b.view(value, view->shape, view->index)
                              : b.reinterpret(value, x->shape());
    }
    return coded;
  }
  if (x->made_by<Concat>() != nullptr) return find_padded_codes(b, *x->node());
  if (x->made_by<Cast>() != nullptr) {
    const DType from = x->operand(0)->dtype();
    const bool keeps_value = x->dtype() == DType::f32 || x->dtype() == DType::i32;
    return keeps_value && (from == DType::u8 || from == DType::i8)
               ? std::optional(Coded{x->operand(0)})
               : std::nullopt;
  }
  const bool is_scaled = is(x, Fn::mul) && x->dtype() == DType::f32;
  const Value* first = is_scaled || is(x, Fn::sub) ? x->operand(0) : nullptr;
  if (first == nullptr || (first->made_by<Cast>() == nullptr && !(is_scaled && is(first, Fn::sub))))
    return std::nullopt;
  std::optional<Coded> coded = find_codes(b, x->operand(0));
  if (!coded) return std::nullopt;
  if (is_scaled) return Coded{coded->codes, coded->zero, x->operand(1)};
  // Only a zero that is itself a code is known to be a whole number.
  const std::optional<Coded> zero = find_codes(b, x->operand(1));
  if (!zero || zero->zero != nullptr || zero->scale != nullptr ||
      zero->codes->dtype() != coded->codes->dtype())
    return std::nullopt;
  return Coded{coded->codes, zero->codes};
}

/// The last `kept` axes of `x`, if it is a view that is the same along all the others.
Value* last_axes(Builder& b, Value* x, int64_t kept) {
  const int64_t first = x->rank() - kept;
  for (int64_t axis = 0; axis < first; ++axis) {
    if (varies_along(x, axis)) return nullptr;
  }
  return b.view(x, axes(x->shape(), first, x->rank()),
                concatenated(Shape(first, 0), index_range(0, kept)));
}

/// As int8, less 128 if they are uint8, and the sum of each column of that.
std::pair<Tensor, Tensor> pack_codes(const Tensor& codes) {
  const int64_t depth = codes.shape()[0];
  const int64_t columns = codes.shape()[1];
  Tensor panels(DType::i8, {ceil_div(columns, kWidth), round_up(depth, 4) * kWidth});
  Tensor sums(DType::i32, {columns});
  std::fill_n(panels.data<int8_t>(), panels.element_count(), 0);
  std::fill_n(sums.data<int32_t>(), columns, 0);
  const int flip = codes.dtype() == DType::u8 ? 0x80 : 0;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t n = 0; n < columns; ++n) {
      const auto code = static_cast<int8_t>(codes.data<uint8_t>()[k * columns + n] ^ flip);
      panels.data<int8_t>()[n / kWidth * panels.shape()[1] + (k / 4 * kWidth + n % kWidth) * 4 +
                            k % 4] = code;
      sums.data<int32_t>()[n] += code;
    }
  }
  return {panels, sums};
}

/// `x` plus 128, done before any view of it, so that windows stay views.
Value* make_unsigned(Builder& b, Value* x) {
  if (const auto* view = x->made_by<View>())
    return b.view(make_unsigned(b, x->operand(0)), view->shape, view->index);
  if (x->made_by<Reshape>() != nullptr)
    return b.reinterpret(make_unsigned(b, x->operand(0)), x->shape());
  return b.apply(Fn::bit_xor, b.cast(x, DType::u8), 0x80);
}

Value* multiply_codes(Builder& b, const Node& matmul, ConstantPool& pool) {
  // Beyond this, a sum could overflow where the model's own floats would not.
  constexpr int64_t kMostDepth = 1 << 15;
  const std::optional<Coded> right = find_codes(b, matmul.input(1));
  const std::optional<Coded> left = right ? find_codes(b, matmul.input(0)) : std::nullopt;
  Value* matrix = left ? last_axes(b, right->codes, 2) : nullptr;
  const std::optional<Tensor> codes = matrix != nullptr ? evaluate_constant(matrix) : std::nullopt;
  if (!codes || codes->shape()[0] > kMostDepth || !left->codes->dim(-1).is_constant())
    return nullptr;
  bool fits = true;
  const auto shrink = [&](Value* x, int64_t kept, DType dtype, double otherwise) {
    Value* small = x != nullptr ? last_axes(b, x, kept) : nullptr;
    fits &= x == nullptr || small != nullptr;
    return small != nullptr ? Term(b, small).to(dtype) : Term(b, b.scalar(otherwise, dtype));
  };
  const Term left_zero =
      shrink(left->zero, 0, DType::i32, 0) + (left->codes->dtype() == DType::i8 ? 128 : 0);
  const Term right_zero =
      shrink(right->zero, 1, DType::i32, 0) - (codes->dtype() == DType::u8 ? 128 : 0);
  const Term scale = shrink(left->scale, 0, DType::f32, 1) * shrink(right->scale, 1, DType::f32, 1);
  if (!fits) return nullptr;

  Value* rows = left->codes->dtype() == DType::i8 ? make_unsigned(b, left->codes) : left->codes;
  const auto product = [&](const Tensor& weights) {
    const std::pair<Tensor, Tensor> packed = pack_codes(weights);
    const Term sums(b, b.add(NarrowLinear(Packing::int8, weights.shape()[1]),
                             {rows, b.constant(pool.intern(packed.first))}));
    return sums + Term(b, b.constant(packed.second)) * -left_zero;
  };
  Term sums = product(*codes);
  const std::optional<Tensor> zeros = evaluate_constant(right_zero.value());
  if (!zeros || std::any_of(zeros->data<int32_t>(), zeros->data<int32_t>() + zeros->element_count(),
                            std::identity())) {
    Tensor ones(DType::i8, {codes->shape()[0], 1});
    std::fill_n(ones.data<int8_t>(), ones.element_count(), 1);
    sums = sums + product(ones) * -right_zero;
  }
  return matmul.output()->dtype() == DType::i32 ? sums.value()
                                                : (sums.to(DType::f32) * scale).value();
}

/// A front end packs such weights once for each graph.
Value* share_blocks(Builder& b, const Node& node, ConstantPool& pool) {
  std::vector<Value*> operands = node.inputs();
  for (size_t i = 1; i < operands.size(); ++i) {
    const auto* constant = operands[i]->made_by<Constant>();
    const Tensor shared = constant != nullptr ? pool.intern(constant->value) : Tensor();
    if (constant != nullptr && shared.data() != constant->value.data())
      operands[i] = b.constant(shared);
  }
  return operands != node.inputs() ? b.add(*node.as<NarrowLinear>(), operands) : nullptr;
}

}  // namespace

bool RecognizeQuantized::run(Graph& graph) const {
  return rewrite(graph, [&](Builder& b, const Node& node) -> Value* {
    if (node.as<NarrowLinear>() != nullptr) return share_blocks(b, node, pool);
    return node.as<MatMul>() != nullptr ? multiply_codes(b, node, pool) : nullptr;
  });
}

}  // namespace anyshape
