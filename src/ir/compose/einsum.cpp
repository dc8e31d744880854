#include "ir/compose/einsum.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "ir/axes.h"
#include "ir/index_map.h"

namespace anyshape {
namespace {

/// One character for each axis. Those of an ellipsis are control characters, counted from its end.
using Labels = std::string;

struct Term {
  Value* value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Keep>
Labels filter(Labels labels, Keep keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

Labels expand_ellipsis(std::string text, int64_t count) {
  Labels hidden;
  for (int64_t i = count; i > 0; --i) hidden += static_cast<char>(i);
  const size_t at = text.find("...");
  return at == std::string::npos ? text : text.replace(at, 3, hidden);
}

class Contraction {
 public:
  explicit Contraction(Builder& b) : b_(b) {}

  void learn_sizes(const Term& term) {
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      sym::Int& size = sizes_.try_emplace(term.labels[axis], 1).first->second;
      size = b_.broadcast_shapes({size}, {term.value->dim(static_cast<int64_t>(axis))})[0];
    }
  }

  /// Sums the axes that are not in `labels`, and puts the others in that order. A repeated label is
  /// a diagonal.
  Value* arrange(const Term& term, const Labels& labels) {
    Labels all = labels;
    Shape index;
    for (const char label : term.labels) {
      if (!has(all, label)) all += label;
      index.push_back(index_symbol(static_cast<int64_t>(all.find(label))));
    }
    const Axes summed = axes_between(std::ssize(labels), std::ssize(all));
    Value* arranged =
        b_.view(b_.broadcast_to(term.value, shape_of(term.labels)), shape_of(all), index);
    return b_.squeeze(b_.reduce(Fn::add, arranged, summed), summed);
  }

  Term contract(const Term& left, const Term& right, const Labels& needed) {
    const auto those = [&](bool in_left, bool in_right, bool is_needed) {
      Labels found;
      for (const char label : left.labels + right.labels) {
        if (has(left.labels, label) == in_left && has(right.labels, label) == in_right &&
            has(needed, label) == is_needed && !has(found, label))
          found += label;
      }
      return found;
    };
    const Labels batch = those(true, true, true);
    const Labels rows = those(true, false, true);
    const Labels depth = those(true, true, false);
    const Labels columns = those(false, true, true);
    const auto matrix = [&](const Term& term, const Labels& first, const Labels& second) {
      return b_.reshape(arrange(term, batch + first + second),
                        concatenated(shape_of(batch), {sym::product(shape_of(first)),
                                                       sym::product(shape_of(second))}));
    };
    const Labels labels = batch + rows + columns;
    if (depth.empty())
      return {b_.apply(Fn::mul, {arrange_spread(left, batch + rows, labels),
                                 arrange_spread(right, batch + columns, labels)}),
              labels};
    return {b_.reshape(b_.matmul(matrix(left, rows, depth), matrix(right, depth, columns)),
                       shape_of(labels)),
            labels};
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  Value* arrange_spread(const Term& term, const Labels& kept, const Labels& all) {
    return arrange({arrange(term, kept), kept}, all);
  }

  Builder& b_;
  std::map<char, sym::Int> sizes_;
};

}  // namespace

Value* einsum(Builder& b, std::string_view equation, const std::vector<Value*>& operands) {
  const std::string text = filter(std::string(equation), [](char c) { return c != ' '; });
  const auto expect = [&](bool holds) {
    if (!holds) fail("Its equation {} does not suit its operands.", quote(equation));
  };
  const size_t arrow = std::min(text.find("->"), text.size());
  Contraction contraction(b);
  std::vector<Term> terms;
  Labels all;
  int64_t hidden = 0;
  size_t begin = 0;
  for (Value* operand : operands) {
    expect(begin <= arrow);
    const size_t end = std::min(text.find(',', begin), arrow);
    const std::string part = text.substr(begin, end - begin);
    const int64_t count = operand->rank() - std::ssize(expand_ellipsis(part, 0));
    terms.push_back({operand, expand_ellipsis(part, count)});
    expect(std::ssize(terms.back().labels) == operand->rank() && !has(terms.back().labels, '.'));
    contraction.learn_sizes(terms.back());
    all += terms.back().labels;
    hidden = std::max(hidden, count);
    begin = end + 1;
  }
  expect(begin == arrow + 1);

  Labels implied = filter(
      all, [&](char label) { return label > kMaxRank && std::ranges::count(all, label) == 1; });
  std::ranges::sort(implied);
  const Labels output =
      expand_ellipsis(arrow < text.size() ? text.substr(arrow + 2) : "..." + implied, hidden);
  expect(std::ranges::all_of(output, [&](char label) {
    return has(all, label) && std::ranges::count(output, label) == 1;
  }));

  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contraction.contract(result, terms[i], needed);
  }
  return contraction.arrange(result, output);
}

}  // namespace anyshape
