#include "base/scalar.h"
#include "ir/builder.h"
#include "ir/evaluate.h"
#include "support.h"

namespace anyshape {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor tensor(DType dtype, std::vector<int64_t> shape, const std::vector<double>& values) {
  Tensor result(dtype, std::move(shape));
  for (int64_t i = 0; i < result.element_count(); ++i) write_element(result, i, values.at(i));
  return result;
}

std::vector<double> elements(const Tensor& x) {
  std::vector<double> values(x.element_count());
  for (int64_t i = 0; i < x.element_count(); ++i) values[i] = read_element<double>(x, i);
  return values;
}

TEST(GraphText, ParsesBackToItself) {
  const std::string text = to_string(parse_graph(R"(
    graph(x: f32[n, 4], "odd name": i64[]) {
      assume n <= 512 @ "Add \"first\""
      read k
      let m = select(n == 1, k, n)
      require k >= 0 and k <= n else "cannot take {} of {}" [k, n] @ "Slice"
      read_size("odd name", symbol=k)
      c = constant(value=f32[4]{0.1, -0.0, 1e30, inf})
      y = region(x, body=graph(a: f32[n, 4]) { return normalize(a, epsilon=1e-12, centered=true) })
      return view(y, shape=[k, 4], index=[n - 1 - $0, $1]), c, size(value=m, dtype=f16)
    })"));
  EXPECT_EQ(to_string(parse_graph(text)), text);
  EXPECT_THAT(text, HasSubstr("{0.1, -0.0, 1e+30, inf}"));
}

TEST(Verifier, RefusesInvalidGraphs) {
  for (const char* text : {
           "graph(x: f32[n], y: f32[m]) { return add(x, y) }",
           "graph(x: f32[n], y: i64[n]) { return add(x, y) }",
           "graph(x: i64[n]) { return exp(x) }",
           "graph(x: f32[n]) { return iota(count=unknown) }",
           "graph(x: f32[n]) { return view(x, shape=[n], index=[$0 * $0]) }",
           "graph(x: f32[n]) { return reduce(x, with=add, axis=1) }",
           "graph(x: f32[6]) { return reshape(x, shape=[4]) }",
           "graph(x: i64[]) { read k y = iota(count=k) read_size(x, symbol=k) return y }",
           "graph(x: f32[n]) { return y }",
       }) {
    EXPECT_THROW(parse_graph(text), Error) << text;
  }
}

TEST(Evaluator, SumsOverNothingToZero) {
  const Graph graph = parse_graph("graph(x: f32[n, 2]) { return reduce(x, with=add, axis=0) }");
  EXPECT_THAT(elements(evaluate(graph, {Tensor(DType::f32, {0, 2})})[0]), ElementsAre(0, 0));
}

TEST(Evaluator, TakesASizeFromData) {
  const Graph graph = parse_graph(R"(
    graph(count: i64[]) {
      read k
      require k >= 0
      read_size(count, symbol=k)
      return iota(count=k)
    })");
  EXPECT_THAT(elements(evaluate(graph, {tensor(DType::i64, {}, {3})})[0]), ElementsAre(0, 1, 2));
  EXPECT_THROW(evaluate(graph, {tensor(DType::i64, {}, {-1})}), Error);
}

TEST(Evaluator, ChecksIndices) {
  const Graph graph =
      parse_graph("graph(table: f32[3, 1], ids: i64[n]) { return gather(table, ids) }");
  const Tensor table = tensor(DType::f32, {3, 1}, {10, 20, 30});
  EXPECT_THAT(elements(evaluate(graph, {table, tensor(DType::i64, {2}, {-1, 0})})[0]),
              ElementsAre(30, 10));
  EXPECT_THAT(error_of([&] {
                evaluate(graph, {table, tensor(DType::i64, {1}, {3})});
              }),
              HasSubstr("[-3, 2]"));
}

TEST(Evaluator, SortsStablyWithNaNLast) {
  const Graph graph = parse_graph(
      "graph(x: f32[n]) { return arg_sort(x, count=n), arg_sort(x, count=2, descending=true) }");
  const std::vector<Tensor> orders =
      evaluate(graph, {tensor(DType::f32, {6}, {0.0, NAN, -0.0, -INFINITY, 2, 2})});
  EXPECT_THAT(elements(orders[0]), ElementsAre(3, 0, 2, 4, 5, 1));
  EXPECT_THAT(elements(orders[1]), ElementsAre(1, 4));
}

TEST(Builder, LeavesBroadcastingToEachCall) {
  Graph graph;
  Builder b(graph);
  Value* x = graph.add_input("x", {DType::f32, {sym::symbol("n")}});
  Value* y = graph.add_input("y", {DType::f32, {sym::symbol("m")}});
  graph.set_outputs({b.apply(Fn::sub, {x, y})});
  const Tensor one = tensor(DType::f32, {1}, {10});
  const Tensor three = tensor(DType::f32, {3}, {1, 2, 3});
  EXPECT_THAT(elements(evaluate(graph, {one, three})[0]), ElementsAre(9, 8, 7));
  EXPECT_THAT(elements(evaluate(graph, {three, one})[0]), ElementsAre(-9, -8, -7));
  EXPECT_THAT(evaluate(graph, {one, Tensor(DType::f32, {0})})[0].shape(), ElementsAre(0));
  EXPECT_THROW(evaluate(graph, {three, tensor(DType::f32, {2}, {1, 2})}), Error);
}

TEST(SmallFloats, RoundToNearestEvenAndKeepEveryValue) {
  EXPECT_EQ(Half::from(2049).value(), 2048);
  EXPECT_EQ(Half::from(2051).value(), 2052);
  EXPECT_EQ(Half::from(65520).value(), INFINITY);
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const Half half{static_cast<uint16_t>(bits)};
    const BFloat16 brain{static_cast<uint16_t>(bits)};
    ASSERT_TRUE(std::isnan(half.value()) || Half::from(half.value()).bits == bits);
    ASSERT_TRUE(std::isnan(brain.value()) || BFloat16::from(brain.value()).bits == bits);
  }
}

}  // namespace
}  // namespace anyshape
