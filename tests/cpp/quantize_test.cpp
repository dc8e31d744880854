#include "quantize/quantize.h"

#include <algorithm>

#include <cmath>

#include "passes/pipeline.h"
#include "support.h"

namespace anyshape {
namespace {

/// Embeddings, two layers that share their input, attention and a head that is tied.
Model small_model() {
  const auto fill = [](size_t number, DType dtype, std::vector<int64_t> shape) {
    Tensor tensor(dtype, std::move(shape));
    for (int64_t i = 0; i < tensor.element_count(); ++i)
      tensor.data<float>()[i] = std::sin(static_cast<float>(i * (number + 1)));
    return tensor;
  };
  Model model;
  model.graphs.push_back(parse_graph(R"(graph(ids: i64[n]) {
    table = constant(value=f32[8200, 384] stored 0)
    x = gather(view(table, shape=[8200, 1, 384], index=[$0, $2]), view(ids, shape=[n, 384], index=[$0]))
    q = matmul(x, constant(value=f32[384, 384] stored 1))
    k = matmul(x, constant(value=f32[384, 384] stored 2))
    h = matmul(softmax(matmul(q, view(k, shape=[384, n], index=[$1, $0]))), x)
    return matmul(h, view(table, shape=[384, 8200], index=[$1, $0]))
  })",
                                     fill));
  return model;
}

std::string text_of(const Model& model) {
  return to_string(model.graphs[0], {.store_tensor = [](const Tensor&) { return 0; }});
}

TEST(Quantize, FindsNothingToDoASecondTime) {
  for (const Precision precision :
       {Precision::fp16, Precision::bf16, Precision::int16, Precision::int8, Precision::int4}) {
    SCOPED_TRACE(name(precision));
    Model model = small_model();
    ConstantPool pool;
    prepare(model, pool);
    const QuantizeChoices choices{precision};
    const Quantize pass{pool, choices};
    EXPECT_TRUE(pass.run(model.graphs[0]));
    verify(model.graphs[0]);
    const std::string once = text_of(model);
    EXPECT_THAT(once, testing::Not(testing::HasSubstr("f32[8200, 384]")));
    EXPECT_FALSE(pass.run(model.graphs[0]));
    EXPECT_EQ(text_of(model), once);
  }
}

TEST(Quantize, RoundsASharedInputOnce) {
  Model model = small_model();
  ConstantPool pool;
  prepare(model, pool);
  Quantize{pool, {Precision::int8}}.run(model.graphs[0]);
  const auto rounds = [](const auto& node) { return node->op().name() == "quantize_rows"; };
  EXPECT_EQ(std::ranges::count_if(model.graphs[0].nodes(), rounds), 2);
}

}  // namespace
}  // namespace anyshape
