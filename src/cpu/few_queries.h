// Attention for so few queries that the time goes into reading keys and values, as in decoding.
#pragma once

#include "cpu/attention_steps.h"

namespace anyshape::cpu {

/// It reads each key and value once, in place, and those that are hidden not at all.
class FewQueries {
 public:
  static constexpr int64_t kMaxRows = 2 * Product::kRows;

  /// The weighted sums over some of the keys.
  struct Part {
    static sym::Int bytes(const sym::Int& width);
    explicit Part(std::byte* memory);

    RowFactor* factors;
    float* sums;
  };

  FewQueries(const AttentionSteps& steps, const Simd& simd) : steps_(steps), simd_(simd) {}
  static sym::Int scratch_bytes(const sym::Int& keys, const sym::Int& depth, const sym::Int& width);

  /// Over the share of this number, of `shares` equal ones.
  void attend(const AttentionSteps::Group& group, int64_t share, int64_t shares, const Part& part,
              std::byte* scratch) const;
  /// Adds the keys of `other` to `total`. False if a row of either is masked or NaN, which only a
  /// softmax over all keys can judge.
  bool merge(const AttentionSteps::Group& group, const Part& total, const Part& other) const;

 private:
  const AttentionSteps& steps_;
  const Simd& simd_;
};

}  // namespace anyshape::cpu
