#include <gtest/gtest.h>

#include "anyshape/error.h"
#include "symbolic/facts.h"
#include "symbolic/text.h"

namespace anyshape::sym {
namespace {

std::string normal(std::string_view text) { return to_string(parse(text)); }

/// Facts about the sizes a, b, n and m.
Facts given(std::string_view condition = "true") {
  Facts facts;
  for (const char* name : {"a", "b", "n", "m"}) facts.declare(symbol(name), Range::size());
  facts.assume(Bool(parse(condition)));
  return facts;
}

std::string simplified(std::string_view text, std::string_view condition = "true") {
  return to_string(given(condition).simplify(parse(text)));
}

Answer ask(std::string_view text, std::string_view condition = "true") {
  return given(condition).ask(Bool(parse(text)));
}

static_assert(!std::is_constructible_v<bool, Bool>, "A condition has three answers");

TEST(NormalForm, EqualPolynomialsAreOneObject) {
  EXPECT_TRUE(same(parse("(a + b) * (a - b)"), parse("a * a - b * b")));
  EXPECT_TRUE(same(parse("2 * a < 2 * b + 1"), parse("b >= a")));
  EXPECT_TRUE(same(parse("min(a, min(b, a + 1))"), parse("min(b, a)")));
}

TEST(NormalForm, Division) {
  EXPECT_EQ(normal("((n - 1) // 2 + 1 - 1) // 2 + 1"), "(n + 3) // 4");
  EXPECT_EQ(normal("384 * a * b // (32 * a * b)"), "12");
  EXPECT_EQ(normal("(a + b) * n * 64 // ((a + b) * 8)"), "8 * n");
  EXPECT_EQ(normal("n // 4 * 4 + n % 4"), "n");
  EXPECT_EQ(normal("(8 * a + n) % 4"), "n % 4");
  EXPECT_EQ(normal("-7 // 2"), "-4");
  EXPECT_EQ(to_string(trunc_div(-7, 2)), "-3");
}

TEST(NormalForm, SelectWhoseBranchesAgreeDisappears) {
  EXPECT_EQ(normal("select(a == 0, a * b, a)"), "a");
  EXPECT_EQ(normal("select(a == 0, b, a)"), "select(a == 0, b, a)");
}

TEST(NormalForm, FloatStepsRoundAsWritten) {
  EXPECT_EQ(normal("int(float32(float(16777217)))"), "16777216");
  EXPECT_EQ(normal("int(sqrt(float(n)) * 0.5)"), "int(sqrt(float(n)) * 0.5)");
}

TEST(Overflow, Int64BoundsStayExact) {
  EXPECT_EQ(simplified("min(n, 9223372036854775807)"), "n");
  EXPECT_EQ(simplified("min(n + 9223372036854775807, n)"), "n");
  EXPECT_EQ(simplified("max(n - 9223372036854775808, -1)"), "-1");
  EXPECT_EQ(ask("n + 1 <= 9223372036854775807"), Answer::unknown);
}

TEST(Overflow, IsNeverSilent) {
  EXPECT_THROW(Int(INT64_MAX) * INT64_MAX * INT64_MAX, Error);
  EXPECT_TRUE(evaluate(parse("n * n * n"), {{symbol("n"), INT64_MAX}}) == kUndefined);
  EXPECT_TRUE(evaluate(parse("select(n == 0, 7, 1 // n)"), {{symbol("n"), 0}}) == 7);
}

TEST(Prover, HasThreeAnswers) {
  EXPECT_EQ(ask("n <= 512", "n <= 100"), Answer::yes);
  EXPECT_EQ(ask("n > 512", "n <= 100"), Answer::no);
  EXPECT_EQ(ask("n <= 50", "n <= 100"), Answer::unknown);
  EXPECT_EQ(ask("n != 1"), Answer::unknown);
}

TEST(Prover, RelatesSymbols) {
  EXPECT_EQ(ask("a <= n", "a <= b and b <= n"), Answer::yes);
  EXPECT_EQ(ask("min(n, 512) <= n"), Answer::yes);
  EXPECT_EQ(ask("(n + 3) // 4 <= n"), Answer::yes);
  EXPECT_EQ(ask("n % a < a"), Answer::yes);
  EXPECT_EQ(ask("a * b >= a", "b >= 1"), Answer::yes);
  EXPECT_EQ(ask("int(sqrt(float(n))) >= 0"), Answer::yes);
}

TEST(Prover, UsesEqualities) {
  EXPECT_EQ(simplified("m - a", "m == a + b"), "b");
  EXPECT_EQ(simplified("n", "a == n"), "a");
  EXPECT_EQ(simplified("min(n, 512)", "min(n, 512) == n"), "n");
  EXPECT_EQ(ask("a <= 9", "n <= 9 and a == n"), Answer::yes);
  EXPECT_EQ(ask("2 * a * b == 2 * n * m", "a * b == n * m"), Answer::yes);
}

TEST(Prover, UsesDivisibility) {
  EXPECT_EQ(simplified("a * 4 * (n // 4)", "n % 4 == 0"), "a * n");
  EXPECT_EQ(simplified("(n + 3) // 4", "n % 4 == 0"), "n // 4");
  EXPECT_EQ(ask("n % 2 == 0", "n % 4 == 0"), Answer::yes);
  EXPECT_EQ(ask("n % 8 == 0", "n % 4 == 0"), Answer::unknown);
}

TEST(Prover, SplitsFlatIndices) {
  const Facts outer = given();
  Facts facts(&outer);
  facts.declare_index(symbol("i"), 32);
  facts.declare_index(symbol("j"), symbol("n"));
  EXPECT_EQ(to_string(facts.simplify(parse("(i * n + j) // n"))), "i");
  EXPECT_EQ(to_string(facts.simplify(parse("((a * 32 + i) * n + j) // (32 * n)"))), "a");
}

TEST(Prover, KeepsLaterChecksFromEarlierStages) {
  Facts facts = given();
  facts.declare(symbol("count"), Range::size(), 1);
  facts.assume(Bool(parse("count <= 5 and n <= count")));
  EXPECT_EQ(facts.ask(Bool(parse("n <= 5"))), Answer::unknown);
  facts.assume(Bool(parse("count == a")));
  EXPECT_EQ(facts.ask(Bool(parse("a <= 5"))), Answer::unknown);
}

TEST(SizeText, KeepsAnyNameAsText) {
  for (const char* name : {"past + 1", "and", "a\"b\\\n", "批", ""}) {
    const Int e = symbol(name) + 1;
    EXPECT_TRUE(same(parse(to_string(e)), e)) << name;
  }
}

TEST(SizeText, RefusesNonsense) {
  for (const std::string& text : {std::string("a +"), std::string("a and b"), std::string("f(a)"),
                                  std::string("1.5 + a"), std::string(5000, '(')}) {
    EXPECT_THROW(parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace anyshape::sym
