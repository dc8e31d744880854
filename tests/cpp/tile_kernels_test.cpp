// The paths of the tile kernels that only some types, strides, sizes or values take.
#include <sys/mman.h>
#include <unistd.h>

#include "kernels_fixture.h"

namespace anyshape {
namespace {

constexpr std::array kEdges{0.0F,     -0.0F,   1.0F,   -1.0F,    0.5F,        -2.5F,     2.0F,
                            -3.0F,    10.0F,   1e-40F, 6e-8F,    1.00390625F, 65520.0F,  0x1p31F,
                            -0x1p31F, 0x1p40F, 3e38F,  -3.4e38F, INFINITY,    -INFINITY, NAN};

template <class T>
Tensor matrix(DType dtype, int64_t rows, const std::vector<T>& values) {
  Tensor x(dtype, {rows, std::ssize(values) / rows});
  std::copy(values.begin(), values.end(), x.data<T>());
  return x;
}

/// Zeros have to agree in sign, and other values within a relative `tolerance`.
void expect_as_evaluated(const Tensor& actual, const std::string& text, const Tensor& x,
                         double tolerance = 0) {
  const Tensor expected = evaluate(parse_graph(text), {x})[0];
  ASSERT_EQ(actual.shape(), expected.shape()) << text;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    const auto a = read_element<double>(actual, i);
    const auto b = read_element<double>(expected, i);
    ASSERT_TRUE(std::isnan(b) ? std::isnan(a)
                              : std::signbit(a) == std::signbit(b) &&
                                    (a == b || (std::isfinite(b) &&
                                                std::fabs(a - b) <= tolerance * std::fabs(b))))
        << fmt::format("Element {} is {}, not {}, in {}", i, a, b, text);
  }
}

/// `body` may read the two rows of `x` as `a` and `b`.
std::string on_two_rows(const std::string& type, const std::string& body) {
  return fmt::format(R"(graph(x: {}[2, n]) {{
    a = view(x, shape=[n], index=[0, $0])
    b = view(x, shape=[n], index=[1, $0])
    return {}
  }})",
                     type, body);
}

/// Its columns are every pair of the values.
template <class T, size_t kCount>
Tensor all_pairs(DType dtype, const std::array<T, kCount>& values) {
  std::vector<T> rows;
  for (size_t i = 0; i < 2 * kCount * kCount; ++i)
    rows.push_back(values[(i < kCount * kCount ? i / kCount : i) % kCount]);
  return matrix(dtype, 2, rows);
}

TEST_P(Kernels, SimpleFunctionsBesideSplats) {
  for (const char* type : {"i32", "i64", "f32", "f64", "u8"}) {
    check(fmt::format(
              R"(graph(x: {0}[m, n], row: {0}[n2], column: {0}[m2]) where n2 == n and m2 == m {{
      a = view(row, shape=[m, n], index=[$1])
      b = view(column, shape=[m, n], index=[$0])
      return select(less(x, b), sub(b, x), max(mul(x, a), b)), select(equal(a, b), b, min(add(x, x), a)),
             less_equal(b, x), cast(x, to=bool), cast(b, to=f64), cast(x, to=i64), cast(less(a, x), to=f32)
    }})",
              type),
          {{"m", 3}, {"n", 1100}});
  }
}

TEST_P(Kernels, LogicTakesAnyByteButZeroAsTrue) {
  check(R"(graph(x: bool[m, n], row: bool[n2], column: bool[m2]) where n2 == n and m2 == m {
    a = view(row, shape=[m, n], index=[$1])
    b = view(column, shape=[m, n], index=[$0])
    return logical_and(b, x), logical_or(a, b), logical_xor(x, logical_not(a)), select(x, a, b),
           reduce(x, with=min, axis=0), reduce(x, with=max, axis=0)
  })",
        {{"m", 3}, {"n", 9000}});
  const Tensor x =
      all_pairs(DType::boolean, std::array<uint8_t, 9>{0, 1, 2, 4, 0, 127, 128, 255, 0});
  for (const char* body : {"logical_and(a, b)", "logical_or(a, b)", "logical_xor(a, b)",
                           "logical_not(a)", "cast(a, to=f32)"})
    expect_as_evaluated(run_once(on_two_rows("bool", body), x), on_two_rows("bool", body), x);
}

TEST_P(Kernels, EdgesOfFloats) {
  const Tensor x = all_pairs(DType::f32, kEdges);
  const auto expect = [&](const std::string& body, double tolerance) {
    const std::string text = on_two_rows("f32", body);
    expect_as_evaluated(run_once(text, x), text, x, tolerance);
  };
  for (const char* fn : {"min", "max", "less", "less_equal", "equal"})
    expect(fmt::format("{}(a, b)", fn), 0);
  for (const char* type : {"bool", "u8", "i8", "i32", "i64", "f16", "bf16", "f64"})
    expect(fmt::format("cast(a, to={})", type), 0);
  for (const char* body : {"pow(a, b)", "log(b)", "sin(b)", "cos(b)"}) expect(body, 1.2e-7);
}

TEST_P(Kernels, SmallFloatsRoundToEven) {
  std::vector<float> values;
  for (uint32_t bits = 0x32000000; bits < 0x48000000; bits += 0x11000)
    values.insert(values.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits + 1)});
  const Tensor x = matrix(DType::f32, 1, values);
  for (const char* type : {"f16", "bf16"}) {
    const std::string text = fmt::format("graph(x: f32[m, n]) {{ return cast(x, to={}) }}", type);
    expect_as_evaluated(run_once(text, x), text, x);
  }
}

TEST_P(Kernels, WholePowersAreExact) {
  const Tensor x =
      all_pairs(DType::f32, std::array{-7.0F, -2.0F, 0.0F, 1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F});
  const std::string text = on_two_rows("f32", "pow(a, abs(b))");
  expect_as_evaluated(run_once(text, x), text, x);
}

TEST_P(Kernels, DividesWordsExactly) {
  const std::string text = on_two_rows("i32", "div(a, b)");
  for (const int32_t divisor : {1, -1}) {
    const Tensor x = all_pairs(
        DType::i32, std::array{INT32_MIN, INT32_MAX, INT32_MAX - 1, 3, -7, 46341, divisor});
    expect_as_evaluated(run_once(text, x), text, x);
  }
  EXPECT_THROW(run_once(text, all_pairs(DType::i32, std::array{1, 2, 3, 4, 0})), Error);
}

TEST_P(Kernels, ChainsTakeEveryFormOfOperand) {
  check(R"(graph(x: f32[m, n], row: f32[n2], column: f32[m2]) where n2 == n and m2 == m {
    a = view(row, shape=[m, n], index=[$1])
    b = view(column, shape=[m, n], index=[$0])
    return min(add(add(add(add(sub(b, x), mul(x, a)), mul(b, x)), mul(b, b)), mul(x, x)), b)
  })",
        {{"m", 9}, {"n", 250}});
}

TEST_P(Kernels, CopiesElementsOfEverySize) {
  for (const char* type : {"u8", "i16", "f32", "i64"}) {
    check(fmt::format(R"(graph(x: {}[m, b, n]) {{
      return view(x, shape=[n, b, m], index=[$2, $1, $0]), view(x, shape=[b, m, n], index=[$1, $0, $2]),
             view(x, shape=[m, b, (n + 1) // 2], index=[$0, $1, 2 * $2]),
             view(x, shape=[m, b, n, 3], index=[$0, $1, $2])
    }})",
                      type),
          {{"m", 150}, {"b", 2}, {"n", 170}});
  }
}

TEST_P(Kernels, GathersAlongRows) {
  for (const char* type : {"u8", "f32", "i64"}) {
    check(fmt::format(R"(graph(x: {}[m, 40], near: i64[n], one: i64[]) {{
      table = view(x, shape=[40, m, n], index=[$1, $0])
      return gather(table, view(abs(near), shape=[m, n], index=[$1])), gather(table, view(near, shape=[m, n], index=[$1])),
             gather(table, view(one, shape=[m, n], index=[]))
    }})",
                      type),
          {{"m", 5}, {"n", 2100}});
  }
}

TEST_P(Kernels, ReducesLongRowsAndWideColumns) {
  for (const char* fn : {"add", "min", "max"}) {
    check(fmt::format(R"(graph(x: f32[m, n], y: f32[m2, n2, 1]) {{
      return reduce(x, with={0}, axis=0), reduce(x, with={0}, axis=1), reduce(abs(y), with={0}, axis=1)
    }})",
                      fn),
          {{"m", fn[0] == 'a' ? 1 : 2}, {"n", 140001}});
  }
}

TEST_P(Kernels, RunningSums) {
  check(
      "graph(x: f32[m, n]) { return scan(x, with=add), scan(view(x, shape=[n, m], index=[$1, $0]), "
      "with=add) }",
      {{"m", 2}, {"n", 9000}});
}

TEST_P(Kernels, FindsTheFirstFewAmongTiesAndNaN) {
  constexpr int64_t kRows = 40;
  std::mt19937 random(1);
  for (const int64_t length : {12, 70, 333, 2100}) {
    std::vector<float> values(kRows * length);
    for (float& value : values) value = -static_cast<float>(random() % 90);
    std::fill_n(values.begin(), length, -INFINITY);
    for (int64_t row = 1; row < kRows; ++row) {
      const float edge = kEdges[kEdges.size() - 1 - row % 4];
      values[row * length + (row < 8 ? length - 1 : random() % length)] = row % 5 == 0 ? 0 : edge;
    }
    const Tensor x = matrix(DType::f32, kRows, values);
    for (const char* options : {"count=1, descending=true", "count=1, descending=false",
                                "count=10, descending=true", "count=10, descending=false"}) {
      const std::string text =
          fmt::format("graph(x: f32[m, n]) where n >= 10 {{ return arg_sort(x, {}) }}", options);
      expect_as_evaluated(run_once(text, x), text, x);
    }
  }
}

TEST_P(Kernels, ReadNothingOutsideAnInput) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t bytes = 4 * page;
  auto* memory = static_cast<std::byte*>(
      mmap(nullptr, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(memory + page, bytes, PROT_READ | PROT_WRITE), 0);
  for (const auto& [dtype, body] :
       {std::pair(DType::f32, "view(x, shape=[m, (n + 1) // 2], index=[$0, 2 * $1])"),
        {DType::f32, "view(x, shape=[n, m], index=[$1, $0])"},
        {DType::f32,
         "gather(view(x, shape=[n, m, n], index=[$1, $0]), view(iota(count=n), shape=[m, n], "
         "index=[n - 1 - $1]))"},
        {DType::f32, "arg_sort(x, count=min(n, 1), descending=true)"},
        {DType::f32, "arg_sort(x, count=min(n, 2), descending=true)"},
        {DType::f32, "reduce(x, with=max, axis=0)"},
        {DType::f32, "scan(x, with=add)"},
        {DType::f32, "cast(x, to=f16)"},
        {DType::boolean, "view(x, shape=[n, m], index=[$1, $0])"},
        {DType::boolean, "logical_not(x)"}}) {
    const std::string text = fmt::format("graph(x: {}[m, n]) {{ return {} }}",
                                         dtype == DType::f32 ? "f32" : "bool", body);
    for (const int64_t n : {3, 31, 67}) {
      for (const int64_t offset : {int64_t{0}, bytes - 17 * n * size_of(dtype)}) {
        const Tensor x = Tensor::borrow(dtype, {17, n}, memory + page + offset);
        expect_as_evaluated(run_once(text, x), text, x);
      }
    }
  }
  munmap(memory, bytes + 2 * page);
}

}  // namespace
}  // namespace anyshape
