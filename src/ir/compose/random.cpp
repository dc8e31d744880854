#include "ir/compose/random.h"

#include <numbers>

namespace anyshape {
namespace {

Term word(Builder& b, uint64_t value) {
  return {b, b.size(sym::Int(static_cast<int64_t>(value)), DType::u64)};
}

/// The output function of SplitMix64.
Term mix(Builder& b, Term x) {
  x = x(Fn::bit_xor, x(Fn::shift_right, 30)) * word(b, 0xbf58476d1ce4e5b9);
  x = x(Fn::bit_xor, x(Fn::shift_right, 27)) * word(b, 0x94d049bb133111eb);
  return x(Fn::bit_xor, x(Fn::shift_right, 31));
}

}  // namespace

Term random_uniform(Builder& b, const Shape& shape, Value* seed, uint64_t stream) {
  for (const sym::Int& dim : shape) b.require(dim >= 0, "cannot make an axis of size {}", {dim});
  const Term counter =
      Term(b, b.iota(sym::product(shape))).to(DType::u64) * word(b, 0x9e3779b97f4a7c15);
  const Term bits = mix(b, counter + mix(b, Term(b, seed) + word(b, stream)));
  return {b,
          b.reshape(((bits(Fn::shift_right, 12).to(DType::f64) + 0.5) * 0x1p-52).value(), shape)};
}

Term random_normal(Builder& b, const Shape& shape, Value* seed, uint64_t stream) {
  const Term radius = (-2 * random_uniform(b, shape, seed, stream)(Fn::log))(Fn::sqrt);
  return radius * (2 * std::numbers::pi * random_uniform(b, shape, seed, ~stream))(Fn::cos);
}

}  // namespace anyshape
