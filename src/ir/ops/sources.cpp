#include "ir/ops/sources.h"

#include <numeric>

#include <unistd.h>
#include "base/scalar.h"
#include "symbolic/text.h"

namespace anyshape {

std::vector<Type> Constant::infer(const Operands& operands) const {
  operands.expect_count(0);
  return {{value.dtype(), to_shape(value.shape())}};
}

std::vector<Tensor> Constant::evaluate(const Call& /*call*/) const {
  return {value.is_borrowed() ? value.clone() : value};
}

void Size::store(sym::Wide bits, bool is_real, DType dtype, std::byte* element) {
  if (is_real) {
    store_element(dtype, element, sym::decode_real(bits));
  } else {
    store_element(dtype, element, static_cast<int64_t>(bits));
  }
}

std::vector<Type> Size::infer(const Operands& operands) const {
  operands.expect_count(0);
  return {{dtype, {}}};
}

std::vector<Tensor> Size::evaluate(const Call& call) const {
  const sym::Wide bits = sym::evaluate(value, call.symbols);
  if (!sym::fits_int64(bits)) {
    fail("The size {} overflows or divides by zero.", sym::to_string(value));
  }
  Tensor result = call.allocate();
  store(bits, value.is_real(), dtype, result.data());
  return {result};
}

std::vector<Type> Iota::infer(const Operands& operands) const {
  operands.expect_count(0);
  return {{DType::i64, {count}}};
}

std::vector<Tensor> Iota::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  std::iota(result.data<int64_t>(), result.data<int64_t>() + result.element_count(), int64_t{0});
  return {result};
}

uint64_t Seed::draw() {
  // Asking the system each time gives forked processes different numbers.
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof(seed)) != 0) fail("The system gives no random numbers.");
  return seed;
}

std::vector<Type> Seed::infer(const Operands& operands) const {
  operands.expect_count(0);
  return {{DType::u64, {}}};
}

std::vector<Tensor> Seed::evaluate(const Call& call) const {
  Tensor result = call.allocate();
  *result.data<uint64_t>() = draw();
  return {result};
}

std::vector<Type> ReadSize::infer(const Operands& operands) const {
  operands.expect_count(1);
  operands.expect(operands[0].dtype == DType::i64 && operands[0].shape.empty(),
                  "takes an int64 scalar");
  return {};
}

std::vector<Tensor> ReadSize::evaluate(const Call& call) const {
  call.symbols[symbol] = *call.inputs[0].data<int64_t>();
  return {};
}

}  // namespace anyshape
