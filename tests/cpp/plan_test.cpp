#include "passes/passes.h"
#include "plan/arena.h"
#include "support.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

Graph fused(std::string_view text, size_t max_nodes = 64) {
  Graph graph = parse_graph(text);
  FuseRegions{max_nodes}.run(graph);
  return graph;
}

size_t count_jobs(std::string_view text) {
  return make_schedule(fused(text)).stages[0].jobs.size();
}

TEST(Schedule, CopiesOnlyWhereStridesCannotMergeAxes) {
  EXPECT_EQ(count_jobs("graph(x: f32[a, b, 8]) { return exp(reshape(view(x, shape=[a, b, 4], "
                       "index=[$0, $1, $2]), shape=[a * b, 4])) }"),
            1);
  EXPECT_EQ(count_jobs("graph(x: f32[a, b, 8]) { return exp(reshape(view(x, shape=[a, b, 4], "
                       "index=[$0, $1, $2]), shape=[a, b * 4])) }"),
            2);
}

TEST(Schedule, WritesHeadsAlreadyMerged) {
  EXPECT_EQ(count_jobs("graph(x: f32[4, n, 8]) { return reshape(view(exp(x), shape=[n, 4, 8], "
                       "index=[$1, $0, $2]), shape=[n, 32]) }"),
            1);
}

TEST(Schedule, ComputesPartsRightIntoTheirConcat) {
  EXPECT_EQ(count_jobs("graph(x: f32[n, 4]) { return concat(exp(x), neg(x), axis=1) }"), 2);
}

TEST(Schedule, KeepsAPartThatOthersReadWhenItsConcatIsScatteredInto) {
  const std::string start =
      "graph(x: f32[n, 4], u: f32[n]) { y = exp(x) z = concat(y, neg(x), axis=1) ";
  EXPECT_EQ(count_jobs(start + "return z, abs(y) }"), 3);
  EXPECT_EQ(count_jobs(start + "return scatter(z, u, index=[$0, 1]), abs(y) }"), 5);
}

TEST(Schedule, CopiesThePastOnlyWhenThereIsNoRoom) {
  const Graph graph =
      fused("graph(past: f32[4, n], x: f32[4, 1]) { return concat(past, exp(x), axis=1) }");
  const Schedule schedule = make_schedule(graph);
  ASSERT_EQ(schedule.growths.size(), 1);
  const auto is_copied = [&](int64_t length, int64_t room) {
    return evaluate(schedule.stages[0].jobs.at(1).is_needed,
                    {{sym::symbol("n"), length}, {schedule.growths[0].room, room}}) != 0;
  };
  EXPECT_TRUE(is_copied(5, 0));
  EXPECT_TRUE(is_copied(5, 5));
  EXPECT_FALSE(is_copied(5, 6));
}

TEST(Schedule, ScattersInPlaceOnlyIntoASpareTable) {
  const std::string start =
      "graph(x: f32[n, 4], u: f32[n]) { y = exp(x) return scatter(y, u, index=[$0, 1])";
  EXPECT_EQ(count_jobs(start + " }"), 2);
  EXPECT_EQ(count_jobs(start + ", y }"), 3);
}

TEST(Schedule, GivesEachOutputMemoryOfItsOwn) {
  EXPECT_EQ(count_jobs("graph(x: f32[n]) { y = exp(x) return x, y, y }"), 3);
}

TEST(Arena, HoldsAChainOfAnyLengthInTwoBuffers) {
  const Graph graph = fused("graph(x: f32[n, 16]) { return exp(exp(exp(exp(exp(exp(x)))))) }", 1);
  EXPECT_EQ(
      sym::to_string(lay_out_arenas(make_schedule(graph), graph.facts()).arenas[0].byte_count),
      "128 * n");
}

TEST(SizeProgram, AgreesWithEvaluationAndRefusesOverflow) {
  const Graph graph = parse_graph("graph(x: f32[a, b]) where a != 7 { return x }");
  SizeProgram program(graph);
  const sym::Expr size =
      sym::parse("select(a < b, (3 * a - b + 5) // 4, max(a * b, 9) % 7 + a * a)");
  const auto slot = static_cast<size_t>(program.size(size));
  SizeProgram::State state = program.make_state();
  const auto run = [&](int64_t a, int64_t b) {
    program.bind_input(0, std::array{a, b}, state);
    return program.run(0, state);
  };
  for (int64_t a = 0; a < 7; ++a) {
    for (int64_t b = 0; b < 20; ++b) {
      ASSERT_EQ(run(a, b), nullptr);
      ASSERT_TRUE(state.slots[slot] ==
                  sym::evaluate(size, {{sym::symbol("a"), a}, {sym::symbol("b"), b}}));
    }
  }
  EXPECT_NE(run(7, 0), nullptr);
  EXPECT_THROW(run(INT64_MAX, 1), Error);
}

}  // namespace
}  // namespace anyshape
