// Holds the GPU's code to the interpreter on random programs.
#include <cmath>

#include "passes/pipeline.h"
#include "runtime/interpreter.h"
#include "tests/cuda/gpu.h"
#include "tests/support/random_program.h"

namespace heed::test {
namespace {

// Each takes every fourth seed, so that they can run side by side.
class GpuRandomPrograms : public testing::TestWithParam<std::uint32_t> {
 protected:
  static std::vector<std::uint32_t> own_seeds(std::uint32_t first, std::uint32_t count) {
    std::vector<std::uint32_t> own;
    for (const std::uint32_t number : seeds(count)) {
      if (number % 4 == GetParam()) own.push_back(first + number);
    }
    return own;
  }
};

TEST_P(GpuRandomPrograms, MatchTheInterpreterInF32) {
  for (const std::uint32_t seed : own_seeds(900000, 24)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const CompileOptions options{.gradients = true,
                                 .input_gradients = true,
                                 .long_sequences = seed % 3 == 0,
                                 .precision = Precision::F32};
    const ir::Graph reference = passes::unoptimised(graph, driver::resolved(options));
    const runtime::Inputs inputs = random_inputs(graph, seed);
    EXPECT_TRUE(agree(run_twice(for_gpu(graph, options), inputs),
                      runtime::interpret(reference, inputs), 1e-4));
  }
}

// The interpreter rounds where the optimised graph says to, so only a near tie rounds differently.
TEST_P(GpuRandomPrograms, MatchTheInterpreterInBf16) {
  for (const std::uint32_t seed : own_seeds(910000, 24)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const Compiled compiled = for_gpu(graph, {.gradients = true}, seed % 3 != 0);
    const runtime::Inputs inputs = random_inputs(graph, seed);
    EXPECT_TRUE(
        agree(run_twice(compiled, inputs), runtime::interpret(compiled->plan.graph, inputs), 1e-2));
  }
}

TEST_P(GpuRandomPrograms, RunInPlaceUnderACallersAutodiff) {
  for (const std::uint32_t seed : own_seeds(920000, 12)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const CompileOptions options{.gradients = true,
                                 .input_gradients = true,
                                 .cotangents = true,
                                 .in_place = true,
                                 .precision = Precision::F32};
    const ir::Graph reference = passes::unoptimised(graph, driver::resolved(options));
    runtime::Inputs inputs = random_inputs(graph, seed);
    for (const ir::Output& output : reference.outputs) {
      runtime::Tensor& given = inputs.cotangents[output.port.text()] = runtime::zeros(
          runtime::DType::F64,
          runtime::padded_shape(reference, inputs.batch, reference[output.value].type));
      for (std::size_t i = 0; i < given.doubles().size(); ++i)
        given.doubles()[i] = std::cos(seed + i);
    }
    EXPECT_TRUE(agree(run_twice(for_gpu(graph, options), inputs),
                      runtime::interpret(reference, inputs), 1e-4));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, GpuRandomPrograms, testing::Range(0U, 4U));

}  // namespace
}  // namespace heed::test
