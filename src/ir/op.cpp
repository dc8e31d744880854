#include "ir/op.h"

#include "base/error.h"
#include "base/text.h"
#include "ir/graph.h"
#include "ir/ops.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

template <class... Ops>
std::unique_ptr<Op> make_one_of(std::string_view name) {
  std::unique_ptr<Op> result;
  ((Ops().name() == name ? void(result = std::make_unique<Ops>()) : void()), ...);
  return result;
}

}  // namespace

std::unique_ptr<Op> make_op(std::string_view name) {
  if (const std::optional<Fn> fn = find_function(name)) return std::make_unique<Elementwise>(*fn);
  return make_one_of<Constant, Size, Iota, Seed, ReadSize, Cast, View, Reshape, Concat, Gather,
                     Scatter, Reduce, Softmax, Normalize, Scan, ArgSort, ArgNonzero, MatMul, Linear,
                     Region, If, While, BitCast, Fft, NarrowLinear, QuantizeRows, VisibleRange,
                     KeyRange, Pack, Unpack>(name);
}

std::unique_ptr<Op> clone(Op& op) {
  std::unique_ptr<Op> copy = make_op(op.name());
  const std::vector<Attribute> to = copy->attributes();
  const std::vector<Attribute> from = op.attributes();
  for (size_t i = 0; i < to.size(); ++i)
    std::visit([&]<class T>(T* field) { *field = *std::get<T*>(from[i].field); }, to[i].field);
  return copy;
}

const Type& Operands::operator[](size_t index) const {
  expect(index < size(), "needs more operands");
  return values_[index]->type();
}

void Operands::expect(bool holds, std::string_view rule) const {
  if (holds) return;
  fail("{} {}, but got ({}).", op_, rule,
       join(values_, [](const Value* value) { return to_string(value->type()); }));
}

void Operands::expect_count(size_t count) const {
  if (size() != count) expect(false, fmt::format("takes {} operands", count));
}

void Operands::expect_axis(int64_t axis) const {
  if (axis < 0 || axis >= std::ssize((*this)[0].shape))
    expect(false, fmt::format("needs an axis {}", axis));
}

void Operands::expect_equal(const Shape& a, const Shape& b) const {
  if (proves_equal(facts_, a, b)) return;
  expect(false, fmt::format("needs {} to equal {}", sym::to_string(a), sym::to_string(b)));
}

int64_t Call::value(const sym::Int& size) const {
  const sym::Wide result = sym::evaluate(size, symbols);
  if (!sym::fits_int64(result)) fail("The size {} overflows or divides by zero.", size);
  return static_cast<int64_t>(result);
}

std::vector<int64_t> Call::values(const Shape& sizes) const {
  std::vector<int64_t> result;
  result.reserve(sizes.size());
  for (const sym::Int& size : sizes) result.push_back(value(size));
  return result;
}

Tensor Call::allocate() const { return {node.output()->dtype(), values(node.output()->shape())}; }

}  // namespace anyshape
