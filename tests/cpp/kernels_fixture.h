// Runs a graph through the kernels of one instruction set. kernels_test.cpp lists the sets.
#pragma once

#include <fmt/format.h>

#include <random>

#include "base/scalar.h"
#include "cpu/backend.h"
#include "ir/evaluate.h"
#include "passes/pipeline.h"
#include "plan/plan.h"
#include "support.h"
#include "symbolic/text.h"

namespace anyshape {

/// Around the widths of vectors, micro-kernels and tiles.
constexpr std::array kSizes{0, 1, 2, 3, 5, 6, 7, 15, 16, 17, 31, 33, 47, 49, 63, 64, 65, 130};

class Kernels : public testing::TestWithParam<const cpu::Simd*> {
 protected:
  /// Integer inputs lie in [-2, 2]. `large` gives the sizes of one more call.
  void check(const std::string& text, const std::map<std::string, int64_t>& large = {}) {
    SCOPED_TRACE(text);
    const Graph reference = parse_graph(text);
    const Model model = optimized(text);
    const cpu::CpuBackend backend(3, false, *GetParam());
    const Plan plan(model.graphs[0], backend);
    Plan::Workspace workspace = plan.make_workspace();
    constexpr int kCalls = 24;
    for (int call = 0; call < kCalls; ++call) {
      sym::ExprMap<sym::Wide> sizes;
      for (const auto& [name, size] : large) {
        if (call == 0) sizes[sym::symbol(name)] = size;
      }
      const std::vector<Tensor> inputs = draw_inputs(reference, sizes);
      const std::vector<Tensor> expected = evaluate(reference, inputs);
      const std::vector<Tensor> actual = run(plan, workspace, inputs);
      for (size_t i = 0; i < expected.size(); ++i)
        ASSERT_NO_FATAL_FAILURE(compare(actual[i], expected[i]));
    }
  }

  static Model optimized(const std::string& text) {
    Model model;
    model.graphs.push_back(parse_graph(text));
    optimize(model);
    return model;
  }

  static std::vector<Tensor> run(const Plan& plan, Plan::Workspace& workspace,
                                 const std::vector<Tensor>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) plan.bind_input(i, inputs[i], workspace);
    std::vector<Tensor> outputs(plan.graph().outputs().size());
    EXPECT_EQ(plan.enter(workspace), nullptr);
    EXPECT_EQ(plan.run(workspace, outputs), nullptr);
    return outputs;
  }

  static Tensor run_once(const std::string& text, const Tensor& x) {
    const Model model = optimized(text);
    const cpu::CpuBackend backend(1, false, *GetParam());
    const Plan plan(model.graphs[0], backend);
    Plan::Workspace workspace = plan.make_workspace();
    return run(plan, workspace, {x})[0];
  }

  /// A constant matrix of small multiples of 1/8.
  std::string weights(int rows, int columns) {
    std::vector<double> values(static_cast<size_t>(rows) * columns);
    for (double& value : values) value = static_cast<double>(random_() % 17) / 8 - 1;
    return fmt::format("constant(value=f32[{}, {}]{{{:.3f}}})", rows, columns,
                       fmt::join(values, ", "));
  }

 private:
  /// An axis named "n2" or "n3" is as long as "n".
  std::vector<Tensor> draw_inputs(const Graph& graph, sym::ExprMap<sym::Wide>& sizes) {
    std::vector<Tensor> inputs;
    for (const Graph::Input& input : graph.inputs()) {
      std::vector<int64_t> shape;
      for (const sym::Int& dim : input.declared.shape) {
        const std::string stem = dim->name.substr(0, 1);
        const int64_t drawn =
            stem == "b" ? static_cast<int64_t>(random_() % 4) : kSizes[random_() % kSizes.size()];
        shape.push_back(static_cast<int64_t>(
            dim.is_constant() ? dim->value
                              : sizes.try_emplace(sym::symbol(stem), drawn).first->second));
      }
      const Tensor& x = inputs.emplace_back(input.declared.dtype, shape);
      std::normal_distribution<double> normal;
      for (int64_t i = 0; i < x.element_count(); ++i) {
        write_element(
            x, i, is_float(x.dtype()) ? normal(random_) : static_cast<double>(random_() % 5) - 2);
      }
    }
    return inputs;
  }

  /// Rounding errors in a sum scale with its terms, for which the largest result stands in.
  static void compare(const Tensor& actual, const Tensor& expected) {
    ASSERT_EQ(actual.shape(), expected.shape());
    double scale = 1;
    for (int64_t i = 0; i < expected.element_count(); ++i) {
      if (const double size = std::fabs(read_element<double>(expected, i)); std::isfinite(size))
        scale = std::max(scale, size);
    }
    const double tolerance = expected.dtype() == DType::f32 ? 1e-5 * scale : 1e-12 * scale;
    for (int64_t i = 0; i < expected.element_count(); ++i) {
      const auto a = read_element<double>(actual, i);
      const auto b = read_element<double>(expected, i);
      if (a == b || (std::isnan(a) && std::isnan(b)) || std::fabs(a - b) <= tolerance) continue;
      FAIL() << fmt::format("Element {} of [{}] is {}, not {}", i, fmt::join(actual.shape(), ", "),
                            a, b);
    }
  }

  std::mt19937 random_{1};
};

}  // namespace anyshape
