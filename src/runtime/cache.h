#pragma once

#include <optional>
#include "anyshape/tensor.h"

namespace anyshape {

/// A tensor that a session carries from an output to an input. Along one axis its memory may be
/// longer than it is, so that the next call can append to it in place.
class Cache {
 public:
  Cache(size_t output, size_t input) : output_(output), input_(input) {}
  /// A copy shares no memory that either may write to.
  Cache(const Cache& other);
  Cache& operator=(const Cache& other) { return *this = Cache(other); }
  Cache(Cache&&) = default;
  Cache& operator=(Cache&&) = default;
  ~Cache() = default;

  size_t output() const { return output_; }
  size_t input() const { return input_; }
  bool has_value() const { return has_value_; }
  int64_t axis() const { return axis_; }
  /// The length of the memory along axis(), or 0 if it was not made to grow.
  int64_t room() const { return length_ ? memory_.shape()[axis_] : 0; }

  /// The shape and the first element. It is dense only if there is no room.
  Tensor value() const;
  Tensor dense() const;

  void reset() { *this = Cache(output_, input_); }
  void set(Tensor dense);
  /// Takes the first `length` along an axis of `memory`. If that is borrowed, it is this one's own.
  void grow(Tensor memory, int64_t axis, int64_t length);

 private:
  size_t output_;
  size_t input_;
  bool has_value_ = false;
  Tensor memory_;
  int64_t axis_ = 0;
  std::optional<int64_t> length_;
};

}  // namespace anyshape
