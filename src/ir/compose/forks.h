// Sizes that decide a rank. One graph cannot serve two ranks, so the model is built once for each.
#pragma once

#include "ir/builder.h"

namespace anyshape {

/// Stated limit on a list whose length varies and decides a rank, where nothing else bounds it.
constexpr int64_t kMaxForkedLength = 8;

/// The `problem` of an assumption that says which way its graph takes at a fork.
constexpr std::string_view kForkProblem = "needs sizes that give another rank";

/// A call picks its graph on entry. So at a fork on sizes from data, the model compiles only if
/// just one way does, and that way is a requirement with this `problem`.
constexpr std::string_view kDataForkProblem =
    "gives a rank on this data that the rest of the model cannot take";

inline bool is_data_fork(const Sizes::Rule& rule) { return rule.check.problem == kDataForkProblem; }

inline bool is_fork(const Sizes::Rule& rule) {
  return rule.check.kind == Check::Kind::assume && rule.check.problem == kForkProblem;
}

/// The length of a list in this graph. Other graphs are built for the other lengths from `least` to
/// `most`. A call with any other length is an error.
int64_t fork_on_length(Builder& b, const sym::Int& length, int64_t least, int64_t most);

}  // namespace anyshape
