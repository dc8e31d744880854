// Every kind of kernel against the reference evaluator, on each instruction set of this CPU.
#include "kernels_fixture.h"

namespace anyshape {
namespace {

TEST_P(Kernels, Elementwise) {
  check(
      R"(graph(x: f32[m, n], row: f32[n2], column: f32[m2], keep: bool[m3, n3]) where n2 == n and m2 == m and m3 == m and n3 == n {
    a = view(row, shape=[m, n], index=[$1])
    b = view(column, shape=[m, n], index=[$0])
    return select(keep, max(mul(x, a), tanh(b)), min(sub(a, x), sin(x))), less(x, b), add(a, b)
  })",
      {{"m", 3}, {"n", 5000}});
}

TEST_P(Kernels, OtherTypes) {
  check(R"(graph(x: i64[m, n], y: f16[m2], z: f64[n2]) where m2 == m and n2 == n {
    wide = cast(view(y, shape=[m, n], index=[$0]), to=f64)
    return mul(add(cast(x, to=f64), wide), view(z, shape=[m, n], index=[$1])), scan(x, with=add),
           add(iota(count=n), view(size(value=m * 3, dtype=i64), shape=[n], index=[]))
  })");
}

TEST_P(Kernels, CopiesThroughAnyStrides) {
  check(R"(graph(x: f32[b, m, n], y: u8[m2, n2]) {
    return view(x, shape=[n, b, m], index=[$1, $2, $0]), view(y, shape=[m2, n2 // 2], index=[m2 - 1 - $0, 2 * $1]),
           concat(x, exp(x), axis=2), concat(y, y, axis=0), reshape(view(neg(x), shape=[m, b, n], index=[$1, $0, $2]), shape=[m, b * n])
  })");
}

TEST_P(Kernels, Gather) {
  check(R"(graph(table: f32[3, 1, n], ids: i64[m], each: i64[m2, n2]) where m2 == m and n2 == n {
    return exp(gather(table, view(ids, shape=[m, n], index=[$0]))), gather(table, each)
  })");
}

TEST_P(Kernels, Reductions) {
  for (const char* type : {"f32", "f64", "i32"}) {
    for (const char* fn : {"add", "min", "max"}) {
      check(fmt::format(R"(graph(x: {0}[b, m, n]) {{
        return reduce(abs(x), with={1}, axis=0), reduce(neg(x), with={1}, axis=1), reduce(mul(x, x), with={1}, axis=2)
      }})",
                        type, fn),
            {{"b", 1}, {"m", 300}, {"n", 600}});
    }
  }
}

TEST_P(Kernels, RowOperations) {
  check(R"(graph(x: f32[m, n], column: f32[m2]) where m2 == m {
    top = view(reduce(x, with=max, axis=1), shape=[m, n], index=[$0, 0])
    same = view(column, shape=[m, n], index=[$0])
    return softmax(sub(x, top)), normalize(x, epsilon=0.1, centered=true), normalize(x, epsilon=0.1, centered=false),
           softmax(same), reduce(same, with=add, axis=1)
  })",
        {{"m", 2}, {"n", 9000}});
}

TEST_P(Kernels, MatMul) {
  check(
      R"(graph(x: f32[b, m, k], y: f32[b2, n, k2], shared: f32[k3, n2]) where b2 == b and k2 == k and k3 == k and n2 == n {
    return matmul(x, view(y, shape=[b, k, n], index=[$0, $2, $1])), abs(matmul(x, view(shared, shape=[b, k, n], index=[$1, $2]))),
           matmul(y, view(x, shape=[b, k, m], index=[$0, $2, $1]))
  })",
      {{"b", 1}, {"m", 270}, {"k", 530}, {"n", 20}});
}

TEST_P(Kernels, MatMulOfOneRowForEachBatch) {
  check(
      "graph(x: f32[m, 1, k], y: f32[m2, k2, n]) where m2 == m and k2 == k { return matmul(x, y) "
      "}");
}

TEST_P(Kernels, PackedMatMulWithEpilogue) {
  for (const auto& [depth, columns] : {std::pair(1, 1), {24, 70}, {520, 17}}) {
    check(fmt::format(R"(graph(x: f32[b, m, {0}], bias: f32[m2, {1}]) where m2 == m {{
      w = view({2}, shape=[b, {0}, {1}], index=[$1, $2])
      return gelu(add(matmul(x, w), view(bias, shape=[b, m, {1}], index=[$1, $2]))), matmul(neg(x), w)
    }})",
                      depth, columns, weights(depth, columns)),
          {{"b", 2}, {"m", 280}});
  }
}

TEST_P(Kernels, Attention) {
  for (const char* guard : {"true", "false"}) {
    check(fmt::format(
              R"(graph(q: f32[b, m, 9], k: f32[b2, n, 9], v: f32[b3, n2, w], keep: bool[m2, n3])
                         where b2 == b and b3 == b and n2 == n and n3 == n and m2 == m {{
      hidden = view(constant(value=f32[]{{-inf}}), shape=[b, m, n], index=[])
      scores = matmul(q, view(k, shape=[b, 9, n], index=[$0, $2, $1]))
      return matmul(softmax(select(view(keep, shape=[b, m, n], index=[$1, $2]), scores, hidden), nan_to_zero={}), v)
    }})",
              guard),
          {{"b", 1}, {"m", 100}, {"n", 700}, {"w", 20}});
  }
}

TEST_P(Kernels, AttentionWithSharedHeads) {
  const std::string text =
      R"(graph(q: f32[2, 6, m, 20], k: f32[2, 2, n, 20], v: f32[2, 2, n2, w], bias: f32[6, n3])
             where n2 == n and n3 == n {
    keys = reshape(view(k, shape=[2, 2, 3, n, 20], index=[$0, $1, $3, $4]), shape=[2, 6, n, 20])
    values = reshape(view(v, shape=[2, 2, 3, n, w], index=[$0, $1, $3, $4]), shape=[2, 6, n, w])
    scores = matmul(q, view(keys, shape=[2, 6, 20, n], index=[$0, $1, $3, $2]))
    return matmul(softmax(add(scores, view(bias, shape=[2, 6, m, n], index=[$1, $3]))), values)
  })";
  // One finds the ranges of keys.
  EXPECT_EQ(make_schedule(optimized(text).graphs[0]).stages[0].jobs.size(), 2);
  check(text, {{"m", 1}, {"n", 2100}, {"w", 32}});
}

TEST_P(Kernels, MatMulReadsWindowsInPlace) {
  check(fmt::format(R"(graph(x: f32[b, m, n, 5]) {{
    rows = view(x, shape=[b, max(m - 2, 0), n // 2, 3, 2, 5], index=[$0, $1 + $3, 2 * $2 + $4, $5])
    w = view({}, shape=[b, max(m - 2, 0), 30, 20], index=[$2, $3])
    return matmul(reshape(rows, shape=[b, max(m - 2, 0), n // 2, 30]), w)
  }})",
                    weights(30, 20)));
}

TEST_P(Kernels, ConcatOfAPartAndViewsOfIt) {
  check(R"(graph(x: f32[m, n]) {
    y = concat(neg(x), x, axis=0)
    flipped = view(y, shape=[2 * m, n], index=[$0, n - 1 - $1])
    return concat(flipped, y, abs(flipped), flipped, axis=1), abs(y)
  })");
}

TEST_P(Kernels, Scatter) {
  for (const char* fn : {"select", "add", "max"}) {
    check(fmt::format(
              R"(graph(x: f32[b, 3, n], u: f32[b2, m, n2], rows: i64[m2], each: i64[b3, m3, n3])
                         where b2 == b and b3 == b and n2 == n and n3 == n and m2 == m and m3 == m {{
      by_row = view(rows, shape=[b, m, n], index=[$1])
      turned = view(u, shape=[b, n, m], index=[$0, $2, $1])
      return scatter(x, abs(u), by_row, index=[$0, 0, $2], axes=[1], with={0}),
             scatter(neg(x), u, each, index=[$0, 0, $2], axes=[1], with={0}),
             scatter(x, turned, view(rows, shape=[b, n, m], index=[$2]), index=[$0, 0, $1], axes=[1], with={0}),
             scatter(u, view(u, shape=[b, m // 2, n], index=[$0, $1, $2]), index=[$0, 2 * $1 + 1, $2], with={0}),
             scatter(u, view(u, shape=[b, m // 2, n // 2, min(n, 2)], index=[$0, $1, $2]), index=[$0, $1, $2 + $3], with={0})
    }})",
              fn),
          {{"b", 1}, {"m", 30}, {"n", 2500}});
  }
}

TEST_P(Kernels, Positions) {
  check(R"(graph(x: f32[m, n], y: i8[m2, n2]) {
    return arg_sort(x, count=n, descending=false), arg_sort(y, count=min(n2, 1), descending=true),
           arg_sort(view(x, shape=[n, m], index=[$1, $0]), count=m // 2, descending=true), arg_nonzero(y, count=n2)
  })");
}

TEST_P(Kernels, ControlFlow) {
  check(R"(graph(x: f32[n], count: i64[]) {
    read k
    read grown
    require k >= 0 and grown >= 0
    start = exp(x)
    picked = if(less(count, size(value=1)), start, dims=[k], defines=[k],
                then=graph(a: f32[n]) { return concat(a, neg(a), axis=0) }, else=graph(a: f32[n]) { return a })
    left, last = while(less(size(value=0), count), count, picked, dims=[grown], defines=[grown],
        body=graph(i: i64[], a: f32[m]) {
          next = sub(i, size(value=1))
          return less(size(value=0), next), next, concat(a, a, axis=0)
        })
    return tanh(last), left, neg(start)
  })");
}

TEST_P(Kernels, FunctionsAreAccurateOverAllFloats) {
  std::vector<float> values{0.0F,  -0.0F,  INFINITY, -INFINITY, NAN,
                            3.92F, -9.02F, 88.7F,    88.8F,     -103.0F};
  for (uint32_t bits = 0; bits < 0x7f800000; bits += 100003)
    values.insert(values.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  const Tensor x = Tensor::borrow(DType::f32, {std::ssize(values)}, values.data());
  for (const std::string fn : {"exp", "erf", "tanh", "sigmoid", "gelu", "gelu_tanh", "sqrt",
                               "floor", "ceil", "log", "sin", "cos"}) {
    const std::string text = "graph(x: f32[n]) { return " + fn + "(x) }";
    const Tensor actual = run_once(text, x);
    const Tensor expected = evaluate(parse_graph(text), {x})[0];
    for (size_t i = 0; i < values.size(); ++i) {
      const float a = actual.data<float>()[i];
      const float b = expected.data<float>()[i];
      // GELU is x times a factor in [0, 1] that is only accurate next to 1.
      const float scale = std::max(std::fabs(fn.starts_with("gelu") ? values[i] : b), 1e-31F);
      ASSERT_TRUE(a == b || (std::isnan(a) && std::isnan(b)) || std::fabs(a - b) <= 5e-7 * scale)
          << fmt::format("{}({}) is {}, not {}", fn, values[i], a, b);
    }
  }
}

TEST_P(Kernels, ReductionsPassANaNOn) {
  for (const char* op :
       {"reduce(x, with=max, axis=0)", "reduce(x, with=min, axis=0)", "softmax(x)"}) {
    for (int at = 0; at < 40; ++at) {
      std::vector<float> values(40, 1.0F);
      values[at] = NAN;
      const Tensor x = Tensor::borrow(DType::f32, {40}, values.data());
      EXPECT_TRUE(std::isnan(
          *run_once(fmt::format("graph(x: f32[n]) {{ return {} }}", op), x).data<float>()))
          << op << at;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Kernels, testing::ValuesIn(cpu::supported_simd()),
                         [](const auto& info) { return std::string(info.param->name); });

}  // namespace
}  // namespace anyshape
