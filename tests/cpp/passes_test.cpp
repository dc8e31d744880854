#include "passes/passes.h"

#include "support.h"

namespace anyshape {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The graph after one pass, which must leave it valid and have nothing more to do.
template <class Pass>
std::string after(const Pass& pass, std::string_view text) {
  Graph graph = parse_graph(text);
  pass.run(graph);
  verify(graph);
  std::string once = to_string(graph, {.origins = false});
  pass.run(graph);
  EXPECT_EQ(to_string(graph, {.origins = false}), once);
  return once;
}

template <class Pass>
void expect_unchanged(const Pass& pass, std::string_view text) {
  EXPECT_EQ(after(pass, text), canonical(text));
}

/// A scalar spread over a shape.
std::string all(const std::string& value, const std::string& shape = "n") {
  return "view(constant(value=f32[]{" + value + "}), shape=[" + shape + "], index=[])";
}

TEST(Simplify, RemovesSliceProvenToCoverItsAxis) {
  EXPECT_EQ(after(Simplify{},
                  "graph(x: f32[n]) where n <= 512 { return exp(view(x, shape=[min(n, 512)], "
                  "index=[$0])) }"),
            canonical("graph(x: f32[n]) where n <= 512 { return exp(x) }"));
  expect_unchanged(
      Simplify{},
      "graph(x: f32[n]) where n <= 513 { return view(x, shape=[min(n, 512)], index=[$0]) }");
}

TEST(Simplify, CancelsTransposes) {
  EXPECT_EQ(after(Simplify{},
                  "graph(x: f32[a, b]) { return view(view(x, shape=[b, a], index=[$1, $0]), "
                  "shape=[a, b], index=[$1, $0]) }"),
            canonical("graph(x: f32[a, b]) { return x }"));
}

TEST(Simplify, DropsTimesOneButKeepsPlusZero) {
  EXPECT_EQ(after(Simplify{}, "graph(x: f32[n]) { return mul(x, " + all("1.0") + ") }"),
            canonical("graph(x: f32[n]) { return x }"));
  expect_unchanged(Simplify{}, "graph(x: f32[n]) { return add(x, " + all("0.0") + ") }");
}

TEST(Simplify, RemovesOnlyCastsThatLoseNothing) {
  EXPECT_EQ(after(Simplify{}, "graph(x: i32[n]) { return cast(cast(x, to=i64), to=i32) }"),
            canonical("graph(x: i32[n]) { return x }"));
  expect_unchanged(Simplify{}, "graph(x: f32[n]) { return cast(cast(x, to=f16), to=f32) }");
}

TEST(Simplify, ComputesBeforeBroadcasting) {
  EXPECT_EQ(
      after(Simplify{}, "graph(x: f32[1, n]) { return exp(view(x, shape=[n, n], index=[0, $1])) }"),
      canonical("graph(x: f32[1, n]) { return view(exp(x), shape=[n, n], index=[0, $1]) }"));
}

TEST(Simplify, TurnsALookupOfPositionsIntoAViewOnlyIfTheyFit) {
  const std::string body = " { return gather(table, iota(count=n)) }";
  EXPECT_THAT(after(Simplify{}, "graph(x: f32[n], table: f32[8, 1]) where n <= 8" + body),
              Not(HasSubstr("gather")));
  expect_unchanged(Simplify{}, "graph(x: f32[n], table: f32[8, 1]) where n <= 9" + body);
}

TEST(FoldConstants, EvaluatesWhatIsKnown) {
  ConstantPool pool;
  EXPECT_EQ(after(FoldConstants{pool}, "graph() { return sqrt(constant(value=f32[2]{4.0, 9.0})) }"),
            canonical("graph() { return constant(value=f32[2]{2.0, 3.0}) }"));
  expect_unchanged(FoldConstants{pool}, "graph() { return " + all("1.0", "1000, 1000") + " }");
}

TEST(MergeDuplicates, MergesOnlyEqualNodes) {
  EXPECT_EQ(after(MergeDuplicates{}, "graph(x: f32[n]) { return add(exp(x), exp(x)) }"),
            canonical("graph(x: f32[n]) { y = exp(x) return add(y, y) }"));
  expect_unchanged(MergeDuplicates{},
                   "graph(x: f32[n]) { return cast(x, to=i32), cast(x, to=i64) }");
}

TEST(RemoveDeadCode, KeepsReadsOfSizes) {
  EXPECT_EQ(after(RemoveDeadCode{},
                  "graph(x: i64[]) { read k y = neg(x) read_size(x, symbol=k) return x }"),
            canonical("graph(x: i64[]) { read k read_size(x, symbol=k) return x }"));
}

std::string rms_norm(const std::string& divisor) {
  return "graph(x: f32[n, 8]) { mean = div(reduce(mul(x, x), with=add, axis=1), " +
         all(divisor, "n, 1") + ") root = sqrt(add(mean, " + all("0.25", "n, 1") +
         ")) return div(x, view(root, shape=[n, 8], index=[$0, 0])) }";
}

TEST(RecognizeNorms, FindsAMeanOfSquaresButNotAnotherRatio) {
  EXPECT_EQ(after(RecognizeNorms{}, rms_norm("8.0")),
            canonical("graph(x: f32[n, 8]) { return normalize(x, epsilon=0.25, centered=false) }"));
  expect_unchanged(RecognizeNorms{}, rms_norm("7.0"));
}

std::string gelu(const std::string& divisor) {
  return "graph(x: f32[n]) { return mul(mul(x, add(erf(div(x, " + all(divisor) + ")), " +
         all("1.0") + ")), " + all("0.5") + ") }";
}

TEST(RecognizeGelu, NeedsTheRightConstants) {
  EXPECT_EQ(after(RecognizeGelu{}, gelu("1.4142135")),
            canonical("graph(x: f32[n]) { return gelu(x) }"));
  expect_unchanged(RecognizeGelu{}, gelu("1.4"));
}

TEST(RecognizeAttention, TakesInWhatIsDoneToTheScores) {
  EXPECT_EQ(after(RecognizeAttention{}, R"(
    graph(q: f32[n, 8], k: f32[8, m], bias: f32[n, m], w: f32[m, 8]) {
      return matmul(softmax(add(tanh(matmul(q, k)), bias)), w)
    })"),
            canonical(R"(
    graph(q: f32[n, 8], k: f32[8, m], bias: f32[n, m], w: f32[m, 8]) {
      return region(q, k, bias, w, body=graph(x0: f32[n, 8], x1: f32[8, m], x2: f32[n, m], x3: f32[m, 8]) {
        return matmul(softmax(add(tanh(matmul(x0, x1)), x2)), x3)
      })
    })"));
}

TEST(RecognizeAttention, KeepsWeightsThatAreAnOutput) {
  expect_unchanged(RecognizeAttention{},
                   "graph(q: f32[n, 8], k: f32[8, m], w: f32[m, 8]) { p = softmax(matmul(q, k)) "
                   "return matmul(p, w), p }");
}

TEST(FuseRegions, StopsAtAValueWithOtherReaders) {
  EXPECT_EQ(after(FuseRegions{}, "graph(x: f32[n]) { y = exp(neg(x)) return y, tanh(y) }"),
            canonical(R"(
    graph(x: f32[n]) {
      y = region(x, body=graph(x0: f32[n]) { return exp(neg(x0)) })
      return y, region(y, body=graph(x0: f32[n]) { return tanh(x0) })
    })"));
}

TEST(SinkTransposes, CancelsThoseAroundElementwiseWork) {
  EXPECT_EQ(after(SinkTransposes{}, R"(
    graph(x: f32[n, 8]) {
      return view(tanh(view(exp(x), shape=[8, n], index=[$1, $0])), shape=[n, 8], index=[$1, $0])
    })"),
            canonical("graph(x: f32[n, 8]) { return tanh(exp(x)) }"));
  expect_unchanged(SinkTransposes{},
                   "graph(x: f32[n, 8], y: f32[8, n]) { return add(view(exp(x), shape=[8, n], "
                   "index=[$1, $0]), y) }");
}

TEST(LowerMatMuls, PacksOnlyConstantMatrices) {
  ConstantPool pool;
  EXPECT_THAT(
      after(LowerMatMuls{pool},
            "graph(x: f32[n, 1]) { return matmul(x, constant(value=f32[1, 2]{1.0, 2.0})) }"),
      HasSubstr("f32[1, 1, 16]{1.0, 2.0, 0.0,"));
  expect_unchanged(LowerMatMuls{pool}, "graph(x: f32[n, 1], y: f32[1, 2]) { return matmul(x, y) }");
}

TEST(NarrowReads, ComputesOnlyTheRowThatIsSlicedOut) {
  EXPECT_EQ(after(NarrowReads{},
                  "graph(x: f32[n, 4], w: f32[4, 5]) where n >= 1 { "
                  "return view(exp(matmul(x, w)), shape=[1, 5], index=[n - 1, $1]) }"),
            canonical("graph(x: f32[n, 4], w: f32[4, 5]) where n >= 1 { "
                      "return exp(matmul(view(x, shape=[1, 4], index=[n - 1, $1]), w)) }"));
}

TEST(NarrowReads, KeepsRowsThatAnotherReaderNeeds) {
  expect_unchanged(
      NarrowReads{},
      "graph(x: f32[n, 4], w: f32[4, 5]) where n >= 1 { y = matmul(x, w) "
      "return view(y, shape=[1, 5], index=[n - 1, $1]), reduce(y, with=add, axis=0) }");
}

TEST(FindDiagonals, TakesADifferenceOfPositionsAndNotTheirSum) {
  const auto graph = [](const std::string& fn) {
    return "graph(x: f32[m, n]) where m >= 1 and n >= 1 { return " + fn +
           "(view(iota(count=m), shape=[m, n], index=[$0]), "
           "view(iota(count=n), shape=[m, n], index=[$1])) }";
  };
  EXPECT_THAT(after(FindDiagonals{}, graph("sub")), HasSubstr("i64[m + n - 1] = sub("));
  expect_unchanged(FindDiagonals{}, graph("add"));
}

}  // namespace
}  // namespace anyshape
