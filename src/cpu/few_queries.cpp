#include "cpu/few_queries.h"

#include <algorithm>
#include <cmath>

namespace anyshape::cpu {
namespace {

constexpr int64_t kFloatSize = sizeof(float);
constexpr int64_t kFactorBytes = round_up(FewQueries::kMaxRows * sizeof(RowFactor), kAlignment);
/// So few keys at a time stay in the first-level cache, and leave memory no time to rest.
constexpr int64_t kKeys = 32;

}  // namespace

sym::Int FewQueries::Part::bytes(const sym::Int& width) {
  return kFactorBytes + padded_bound(width) * kMaxRows * kFloatSize;
}

FewQueries::Part::Part(std::byte* memory)
    : factors(reinterpret_cast<RowFactor*>(memory)),
      sums(reinterpret_cast<float*>(memory + kFactorBytes)) {}

sym::Int FewQueries::scratch_bytes(const sym::Int& keys, const sym::Int& depth,
                                   const sym::Int& width) {
  return (padded_bound(keys) * (kMaxRows + padded_bound(width)) + depth * kKeys) * kFloatSize;
}

void FewQueries::attend(const AttentionSteps::Group& group, int64_t share, int64_t shares,
                        const Part& part, std::byte* scratch) const {
  const Block& head = group.head;
  const int64_t depth = steps_.depth(head.frame);
  const int64_t width = steps_.width(head.frame);
  const Range queries{0, group.query_count};
  const Range seen = steps_.find_seen(group, queries);
  const Range keys{seen.begin + seen.size() * share / shares,
                   seen.begin + seen.size() * (share + 1) / shares};
  const int64_t first_key = keys.begin + group.example.key_shift;
  const int64_t first_value = keys.begin + group.example.value_shift;
  auto* key_panels = reinterpret_cast<float*>(scratch);
  float* scores = key_panels + depth * kKeys;
  float* value_panels = scores + queries.size() * padded(keys.size());

  std::array<int64_t, kMaxRows> rows{};
  std::array<int64_t, 1> run{};
  steps_.list_queries(group, queries, rows.data());
  Product score{.rows = queries.size(), .a_rows = rows.data(), .c_row_stride = padded(keys.size())};
  steps_.queries().select_depth(head.frame, 0, depth, run, score);
  steps_.keys().fetch(head, 0, depth, first_key, std::min(kKeys, keys.size()));
  for (int64_t done = 0; done < keys.size(); done += kKeys) {
    score.columns = std::min(kKeys, keys.size() - done);
    score.c = scores + done;
    steps_.keys().fetch(head, 0, depth, first_key + done + kKeys,
                        std::min(kKeys, keys.size() - done - kKeys));
    score.b = steps_.keys().pack(head, 0, depth, first_key + done, score.columns, key_panels);
    steps_.values().fetch(head, first_value + done, score.columns, 0, width);
    simd_.multiply(score);
  }
  steps_.weigh(group, queries, keys, scores, part.factors,
               reinterpret_cast<std::byte*>(value_panels));

  for (int64_t row = 0; row < queries.size(); ++row)
    rows[row] = row * padded(keys.size()) * kFloatSize;
  Product mix{.rows = queries.size(),
              .columns = width,
              .depth = keys.size(),
              .a = reinterpret_cast<std::byte*>(scores),
              .a_rows = rows.data(),
              .c = part.sums,
              .c_row_stride = padded(width)};
  if (!steps_.values().select_in_place(head, first_value, 0, mix))
    mix.b = steps_.values().pack(head, first_value, keys.size(), 0, width, value_panels);
  simd_.multiply(mix);
}

bool FewQueries::merge(const AttentionSteps::Group& group, const Part& total,
                       const Part& other) const {
  const int64_t width = steps_.width(group.head.frame);
  for (int64_t row = 0; row < group.query_count; ++row) {
    RowFactor& own = total.factors[row];
    const RowFactor& added = other.factors[row];
    if (!(own.scale > 0 && added.scale > 0)) return false;
    const float shift = std::max(own.shift, added.shift);
    const float own_weight = std::exp(own.shift - shift);
    const float added_weight = std::exp(added.shift - shift);
    own = {1 / (own_weight / own.scale + added_weight / added.scale), shift};
    for (int64_t i = row * padded(width); i < row * padded(width) + width; ++i)
      total.sums[i] = total.sums[i] * own_weight + other.sums[i] * added_weight;
  }
  return true;
}

}  // namespace anyshape::cpu
