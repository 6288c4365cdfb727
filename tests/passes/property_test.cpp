// Holds each pass to the interpreter, and autodiff to finite differences, on random programs.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "ir/text.h"
#include "passes/pipeline.h"
#include "runtime/interpreter.h"
#include "tests/support/compare.h"
#include "tests/support/random_program.h"

namespace heed::test {
namespace {

using runtime::interpret;

const CompileOptions kGradients{.gradients = true, .input_gradients = true};

TEST(RandomPrograms, EachPassKeepsTheResults) {
  for (const std::uint32_t seed : seeds(100)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const runtime::Inputs inputs = random_inputs(graph, seed);
    runtime::Tensors expected = interpret(passes::unoptimised(graph, {}), inputs);
    EXPECT_NO_THROW(
        passes::optimise(graph, kGradients, [&](std::string_view pass, const ir::Graph& after) {
          if (pass == "differentiate")
            expected = interpret(passes::unoptimised(graph, kGradients), inputs);
          EXPECT_TRUE(
              agree(interpret(after.batched ? after : passes::unoptimised(after, {}), inputs),
                    expected, 1e-10))
              << "after " << pass;
        }));
  }
}

TEST(RandomPrograms, TheTextFormRoundTripsAfterEachPass) {
  for (const std::uint32_t seed : seeds(40)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const ir::Graph optimised =
        passes::optimise(graph, {.gradients = true, .precision = Precision::BF16},
                         [](std::string_view pass, const ir::Graph& after) {
                           const std::string text = ir::print(after);
                           EXPECT_EQ(ir::print(ir::parse_graph(text)), text) << "after " << pass;
                         });
    const runtime::Inputs inputs = random_inputs(graph, seed);
    EXPECT_TRUE(agree(interpret(ir::parse_graph(ir::print(optimised)), inputs),
                      interpret(optimised, inputs), 0));
  }
}

TEST(RandomPrograms, ABatchIsTheSumOfItsExamples) {
  int compared = 0;
  for (const std::uint32_t seed : seeds(60)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    // Draws are keyed on the example's place in the batch.
    if (std::ranges::any_of(graph.nodes, &ir::Node::is<ir::op::Random>)) continue;
    const runtime::Inputs inputs = random_inputs(graph, seed);
    double total = 0;
    for (std::int64_t example = 0; example < inputs.batch.size; ++example) {
      runtime::Inputs alone = inputs;
      alone.batch = {1, {{inputs.batch.lengths[0][example]}, {inputs.batch.lengths[1][example]}}};
      for (const ir::Node& node : graph.nodes) {
        if (!node.is<ir::op::Input>()) continue;
        alone.tensors[node.name] = inputs.tensors.at(node.name).at(example);
      }
      total += interpret(graph, alone)["loss"].doubles()[0];
    }
    EXPECT_NEAR(interpret(passes::unoptimised(graph, {}), inputs)["loss"].doubles()[0], total,
                1e-9);
    ++compared;
  }
  EXPECT_GT(compared, 10);
}

TEST(RandomPrograms, GradientsMatchFiniteDifferences) {
  constexpr double kStep = 1e-7;
  for (const std::uint32_t seed : seeds(100)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const ir::Graph forward = passes::unoptimised(graph, {});
    const runtime::Inputs inputs = random_inputs(graph, seed);
    std::mt19937 random(seed);
    for (const auto& [output, gradient] :
         interpret(passes::unoptimised(graph, kGradients), inputs)) {
      if (!output.starts_with("grad.")) continue;
      // The slope along one random direction in this array.
      std::array<runtime::Inputs, 2> nudged{inputs, inputs};
      for (runtime::Inputs& each : nudged)
        each.tensors[output.substr(5)] =
            clone(inputs.tensors.at(output.substr(5)), runtime::DType::F64);
      double slope = 0;
      double size = 0;
      for (std::size_t i = 0; i < gradient.doubles().size(); ++i) {
        const double direction = std::uniform_real_distribution<>(-1, 1)(random);
        nudged[0].tensors[output.substr(5)].doubles()[i] -= kStep * direction;
        nudged[1].tensors[output.substr(5)].doubles()[i] += kStep * direction;
        slope += gradient.doubles()[i] * direction;
        size += std::abs(gradient.doubles()[i] * direction);
      }
      const double rise = interpret(forward, nudged[1])["loss"].doubles()[0] -
                          interpret(forward, nudged[0])["loss"].doubles()[0];
      EXPECT_NEAR(slope, rise / (2 * kStep), 1e-5 * (1 + size)) << output;
    }
  }
}

}  // namespace
}  // namespace heed::test
