// Random expressions are built twice: by the library, and as plain arithmetic at sample points.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "anyshape/error.h"
#include "symbolic/facts.h"
#include "symbolic/text.h"

namespace anyshape::sym {
namespace {

constexpr int kPoints = 48;
using Number = std::optional<Wide>;

template <class E>
struct Sample {
  E expr;
  std::array<Number, kPoints> values;
};

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {
    for (const char* name : {"a", "b", "c"}) {
      const int lo = name[0] == 'c' ? -6 : 0;
      Sample<Int> leaf{symbol(name), {}};
      facts.declare(leaf.expr, lo < 0 ? Range::int64() : Range::size(),
                    name[0] == 'c' ? pick(2) : 0);
      for (int i = 0; i < kPoints; ++i) {
        leaf.values[i] = pick(30) == 0 ? INT64_MAX - pick(2) : lo + pick(i % 2 == 0 ? 4 : 13);
        points[i][leaf.expr] = *leaf.values[i];
      }
      leaves_.push_back(leaf);
    }
  }

  Sample<Int> integer(int depth) {
    if (depth == 0 || pick(6) == 0) return pick(3) == 0 ? constant() : leaves_[pick(3)];
    const Sample<Int> a = integer(depth - 1);
    const Sample<Int> b = pick(3) == 0 ? constant() : integer(depth - 1);
    const auto with = [&](const Int& e, auto plain) { return combine(e, a, b, plain); };
    const auto dividing = [&](const Int& e, auto plain) {
      return with(e, [&](Wide x, Wide y) { return y == 0 ? Number() : plain(x, y); });
    };
    const auto remainder = [](Wide x, Wide y) { return (x % y + y) % y; };
    switch (pick(10)) {
      case 0:
        return with(a.expr + b.expr, std::plus());
      case 1:
        return with(a.expr - b.expr, std::minus());
      case 2:
        return with(a.expr * b.expr, [](Wide x, Wide y) {
          return magnitude(x) > 1000 && magnitude(y) > 1000 ? Number() : x * y;
        });
      case 3:
        return dividing(floor_div(a.expr, b.expr),
                        [&](Wide x, Wide y) { return (x - remainder(x, y)) / y; });
      case 4:
        return dividing(trunc_div(a.expr, b.expr), std::divides());
      case 5:
        return dividing(mod(a.expr, b.expr), remainder);
      case 6:
        return with(min(a.expr, b.expr), [](Wide x, Wide y) { return std::min(x, y); });
      case 7:
        return with(max(a.expr, b.expr), [](Wide x, Wide y) { return std::max(x, y); });
      case 8: {
        const Expr scaled =
            real_step(Kind::real_mul, {real_step(Kind::to_real, {a.expr}), Real(0.3)});
        return with(Int(real_step(Kind::truncate, {scaled})),
                    [](Wide x, Wide) { return static_cast<Wide>(static_cast<double>(x) * 0.3); });
      }
      default:
        return choose(condition(depth - 1), a, b);
    }
  }

  Sample<Bool> condition(int depth) {
    if (depth > 0 && pick(4) == 0) {
      const Sample<Bool> a = condition(depth - 1);
      const Sample<Bool> b = condition(depth - 1);
      return pick(2) == 0 ? combine(a.expr && b.expr, a, b, std::logical_and())
                          : combine(!(a.expr && b.expr), a, b, std::not_fn(std::logical_and()));
    }
    const Sample<Int> a = integer(depth);
    const Sample<Int> b = integer(pick(depth + 1));
    const auto with = [&](auto op) { return combine(op(a.expr, b.expr), a, b, op); };
    const std::array choices{with(std::equal_to()), with(std::not_equal_to()), with(std::less()),
                             with(std::greater_equal())};
    return choices[pick(4)];
  }

  /// Assumes a few conditions that hold at the first point, and drops the points where they fail.
  void assume_some() {
    for (int tries = pick(8); tries > 0; --tries) {
      const Sample<Bool> fact = condition(pick(3));
      if (fact.values[0] != 1) continue;
      facts.assume(fact.expr);
      assumed += to_string(fact.expr) + "; ";
      for (int i = 0; i < kPoints; ++i) dropped[i] = dropped[i] || fact.values[i] != 1;
    }
  }

  Facts facts;
  std::string assumed;
  std::array<ExprMap<Wide>, kPoints> points;
  std::array<bool, kPoints> dropped{};

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }

  Sample<Int> constant() {
    const Wide value = pick(25) == 0 ? (pick(2) == 0 ? INT64_MAX : INT64_MIN) : pick(13) - 4;
    Sample<Int> result{value, {}};
    result.values.fill(value);
    return result;
  }

  template <class E, class Operand, class Plain>
  static Sample<E> combine(const E& expr, const Operand& a, const Operand& b, Plain plain) {
    Sample<E> result{expr, {}};
    for (int i = 0; i < kPoints; ++i) {
      if (a.values[i] && b.values[i]) result.values[i] = plain(*a.values[i], *b.values[i]);
    }
    return result;
  }

  static Sample<Int> choose(const Sample<Bool>& which, const Sample<Int>& a, const Sample<Int>& b) {
    Sample<Int> result{select(which.expr, a.expr, b.expr), {}};
    for (int i = 0; i < kPoints; ++i) {
      if (which.values[i]) result.values[i] = *which.values[i] != 0 ? a.values[i] : b.values[i];
    }
    return result;
  }

  std::mt19937_64 random_;
  std::vector<Sample<Int>> leaves_;
};

/// Checks a property on generators of many seeds. The run itself is seeded, so it repeats.
template <class Property>
void for_many_seeds(Property property) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = 3000;
  params.disableShrinking = true;
  const auto result = rc::detail::checkTestable(
      [&] {
        Generator generator(*rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()));
        try {
          property(generator);
        } catch (const Error& error) {
          RC_ASSERT(std::string(error.what()) == "A size does not fit in 128 bits.");
          RC_DISCARD("overflow");
        }
      },
      rc::detail::TestMetadata(), params);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << message.str();
}

bool has_huge_number(const Expr& e, const ExprMap<Wide>& point) {
  const auto is_huge = [](Wide value) { return magnitude(value) > INT32_MAX; };
  return is_huge(e.kind() == Kind::symbol ? point.at(e) : e->value) ||
         std::ranges::any_of(e->coefficients, is_huge) ||
         std::ranges::any_of(e->args, [&](const Expr& arg) { return has_huge_number(arg, point); });
}

template <class E>
void check_values(const Generator& generator, const Sample<E>& sample, const Expr& e) {
  RC_LOG() << generator.assumed << to_string(sample.expr) << " became " << to_string(e) << "\n";
  for (int i = 0; i < kPoints; ++i) {
    if (generator.dropped[i] || !sample.values[i]) continue;
    const Wide value = evaluate(e, generator.points[i]);
    // Expanding a product of huge numbers may overflow, which is reported and never wrong.
    if (value == kUndefined && has_huge_number(e, generator.points[i])) continue;
    RC_ASSERT(fmt::format("{}", value) == fmt::format("{}", *sample.values[i]));
  }
}

TEST(SizeProperty, NormalFormKeepsEveryValue) {
  for_many_seeds([](Generator& generator) {
    const Sample<Int> sample = generator.integer(3);
    check_values(generator, sample, sample.expr);
  });
}

TEST(SizeProperty, SimplifyingKeepsEveryValueAndSettles) {
  for_many_seeds([](Generator& generator) {
    generator.assume_some();
    const Sample<Int> sample = generator.integer(3);
    const Int simple = generator.facts.simplify(sample.expr);
    check_values(generator, sample, simple);
    RC_ASSERT(same(generator.facts.simplify(simple), simple));
  });
}

TEST(SizeProperty, NothingFalseIsProven) {
  for_many_seeds([](Generator& generator) {
    generator.assume_some();
    for (int i = 0; i < 4; ++i) {
      const Sample<Bool> sample = generator.condition(2);
      check_values(generator, sample, generator.facts.simplify(sample.expr));
    }
  });
}

TEST(SizeProperty, RangesHoldEveryValue) {
  for_many_seeds([](Generator& generator) {
    generator.assume_some();
    const Sample<Int> sample = generator.integer(3);
    const Range range = generator.facts.range(sample.expr);
    for (int i = 0; i < kPoints; ++i) {
      if (generator.dropped[i] || !sample.values[i]) continue;
      const bool within = range.lo <= *sample.values[i] && *sample.values[i] <= range.hi;
      RC_ASSERT(within);
    }
  });
}

TEST(SizeProperty, TextParsesBack) {
  for_many_seeds([](Generator& generator) {
    const Bool e = generator.condition(3).expr;
    RC_ASSERT(to_string(parse(to_string(e))) == to_string(e));
    RC_ASSERT(same(parse(to_string(e)), e));
  });
}

}  // namespace
}  // namespace anyshape::sym
