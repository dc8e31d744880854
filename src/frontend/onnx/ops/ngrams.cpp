// Counts n-grams by walking a trie from all positions at once. Each level of the trie is a sorted
// table, so the work grows only with the logarithm of the pool's size.
#include "frontend/onnx/ops/ngrams.h"

#include <algorithm>
#include <bit>

#include "base/scalar.h"
#include "ir/index_map.h"

namespace anyshape::onnx {
namespace {

using Integers = std::vector<int64_t>;
using sym::Int;

struct Gram {
  std::span<const int64_t> tokens;
  int64_t column;     // Of the output.
  int64_t place = 0;  // Of its first tokens, in the last level built.
};

/// The n-grams of the pool whose lengths are asked for.
std::vector<Gram> read_grams(const OnnxNode& node) {
  const Integers& pool = node.attribute("pool_int64s").integers;
  const Integers& starts = node.attribute("ngram_counts").integers;
  const Integers& columns = node.attribute("ngram_indexes").integers;
  const int64_t shortest = node.int_attribute("min_gram_length");
  const int64_t longest = node.int_attribute("max_gram_length");
  if (shortest < 1 || shortest > longest)
    fail("It cannot count n-grams of {} to {} tokens.", shortest, longest);
  std::vector<Gram> grams;
  size_t number = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t begin = starts[length - 1];
    const int64_t end = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    if (begin < 0 || begin > end || end > std::ssize(pool) || (end - begin) % length != 0)
      fail("Its ngram_counts do not divide its pool into whole n-grams.");
    for (int64_t at = begin; at < end; at += length, ++number) {
      if (number >= columns.size()) fail("It has more n-grams than ngram_indexes.");
      if (length >= shortest && length <= longest)
        grams.push_back({std::span(pool).subspan(at, length), columns[number]});
    }
  }
  return grams;
}

Integers sorted_distinct(Integers values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

int64_t place_in(const Integers& sorted, int64_t value) {
  return std::lower_bound(sorted.begin(), sorted.end(), value) - sorted.begin();
}

template <class T>
Value* table_of(Builder& b, const std::vector<T>& values, DType dtype = DType::i64) {
  Tensor table(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < std::ssize(values); ++i) write_element(table, i, values[i]);
  return b.constant(table);
}

/// The place of each key in a table that is not empty, or -1. It is a binary search.
Term search(Builder& b, const Integers& sorted, const Term& keys) {
  Value* table = table_of(b, sorted);
  const auto entry = [&](const Term& place) { return Term(b, b.take(table, place.value(), 0)); };
  const auto last = static_cast<double>(sorted.size() - 1);
  Term place(b, b.filled(keys->shape(), 0, DType::i64));
  for (size_t step = std::bit_floor(sorted.size() - 1); step > 0; step /= 2) {
    const Term probe = (place + static_cast<double>(step))(Fn::min, last);
    place = where(entry(probe) <= keys, probe, place);
  }
  return where(entry(place)(Fn::equal, keys), place, -1);
}

/// The distinct first tokens of the n-grams, up to some depth.
struct Level {
  Integers keys;  // The place in the level before, times the vocabulary's size, plus the token's.
  Integers columns;  // Of the n-gram that ends at each key, or `unused`. One more is for a miss.
};

/// Takes the n-grams one token further, and drops those that end there.
Level next_level(std::vector<Gram>& grams, size_t depth, const Integers& vocabulary,
                 int64_t unused) {
  Integers keys;
  keys.reserve(grams.size());
  for (const Gram& gram : grams)
    keys.push_back(gram.place * std::ssize(vocabulary) + place_in(vocabulary, gram.tokens[depth]));
  Level level{sorted_distinct(keys), {}};
  level.columns.assign(level.keys.size() + 1, unused);
  const auto ends = [&](const Gram& gram) { return gram.tokens.size() == depth + 1; };
  for (size_t i = 0; i < grams.size(); ++i) {
    grams[i].place = place_in(level.keys, keys[i]);
    if (!ends(grams[i])) continue;
    if (level.columns[grams[i].place] != unused) fail("Its pool holds an n-gram twice.");
    level.columns[grams[i].place] = grams[i].column;
  }
  std::erase_if(grams, ends);
  return level;
}

/// For `tokens` [batch, length]: the one `depth` strides after each, as [batch, strides, length].
/// Past the end it is -1.
Term tokens_ahead(Builder& b, Value* tokens, const Int& strides, size_t depth) {
  const Int length = tokens->dim(1);
  Value* ended = b.concat({tokens, b.filled({tokens->dim(0), 1}, -1, DType::i64)}, 1);
  const Term stride = Term(b, b.positions({strides, length}, 0)) + 1;
  const Term place = Term(b, b.iota(length)) + stride * static_cast<double>(depth);
  return {b, b.take(ended, place(Fn::min, Term(b, b.size(length))).value(), 1)};
}

/// How often each row of `x` holds the n-grams of each column.
Value* count_grams(Builder& b, Value* x, std::vector<Gram> grams, int64_t width, int64_t skips) {
  Integers vocabulary;
  for (const Gram& gram : grams)
    vocabulary.insert(vocabulary.end(), gram.tokens.begin(), gram.tokens.end());
  vocabulary = sorted_distinct(std::move(vocabulary));
  // The extra column counts what is no n-gram.
  Value* counts = b.filled({x->dim(0), Int(width) + 1}, 0, DType::i64);
  Value* tokens = grams.empty() ? nullptr : search(b, vocabulary, Term(b, x)).value();
  Term place(b, b.scalar(0, DType::i64));
  for (size_t depth = 0; !grams.empty(); ++depth) {
    const Level level = next_level(grams, depth, vocabulary, width);
    // A single token is counted once, however many strides there are.
    const Term token =
        tokens_ahead(b, tokens, depth == 0 ? 1 : min(Int(skips) + 1, x->dim(1)), depth);
    place = search(b, level.keys,
                   where(token < 0, -1, place * static_cast<double>(vocabulary.size()) + token));
    Value* columns = b.take(table_of(b, level.columns), place.value(), 0);
    counts = b.scatter(counts, b.filled(columns->shape(), 1, DType::i64), {index_symbol(0), 0},
                       {nullptr, columns}, Fn::add);
  }
  return b.slice(counts, 1, 0, width);
}

Term weigh(Builder& b, const OnnxNode& node, const Term& counts, int64_t width) {
  enum Mode : uint8_t { kCounts, kPresence, kWeightedCounts };
  const size_t mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  const Term y = (mode == kPresence ? counts(Fn::min, 1) : counts).to(DType::f32);
  if (!node.has("weights") || mode == kCounts || node.attribute("weights").reals.empty()) return y;
  // ONNX's evaluator and ONNX Runtime both take the weights in the order of the output.
  const std::vector<double>& weights = node.attribute("weights").reals;
  if (std::ssize(weights) < width) fail("It has {} weights for {} outputs.", weights.size(), width);
  return y * Term(b, b.slice(table_of(b, weights, DType::f32), 0, 0, width));
}

}  // namespace

Outputs convert_tf_idf(Builder& b, const OnnxNode& node) {
  if (node.has("pool_strings")) fail("It counts strings, which are not supported.");
  Value* x = node.input(0);
  if (!is_integer(x->dtype()) || x->rank() > 2) fail("It needs a vector or a matrix of integers.");
  const Integers& columns = node.attribute("ngram_indexes").integers;
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) == INT64_MAX)
    fail("Its ngram_indexes must be places in the output.");
  const int64_t width = std::ranges::max(columns) + 1;
  const int64_t skips = node.int_attribute("max_skip_count");
  if (skips < 0) fail("It cannot skip {} tokens.", skips);
  Value* rows = b.cast(b.unsqueeze(x, all_axes(2 - x->rank())), DType::i64);
  Value* y =
      weigh(b, node, Term(b, count_grams(b, rows, read_grams(node), width, skips)), width).value();
  return x->rank() == 2 ? y : b.squeeze(y, {0});
}

}  // namespace anyshape::onnx
