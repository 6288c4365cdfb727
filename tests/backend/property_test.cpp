// Holds compiled code to the interpreter on random programs.
#include <gtest/gtest.h>

#include <cmath>

#include "backend/target.h"
#include "driver/compile.h"
#include "ir/compiled.h"
#include "passes/pipeline.h"
#include "runtime/executable.h"
#include "runtime/interpreter.h"
#include "tests/support/compare.h"
#include "tests/support/random_program.h"

namespace heed::test {
namespace {

class CompiledRandomPrograms : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!backend::find_target(GetParam()).missing.empty())
      GTEST_SKIP() << "the host cannot run " << GetParam();
  }

  // Each processor gets programs of its own.
  static std::uint32_t first_seed() { return 100000 * std::string_view(GetParam()).size(); }

  runtime::ThreadPool pool_{3};
};

TEST_P(CompiledRandomPrograms, MatchTheInterpreterInF32) {
  for (const std::uint32_t number : seeds(25)) {
    const std::uint32_t seed = first_seed() + number;
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const CompileOptions options{
        .gradients = true, .input_gradients = true, .precision = Precision::F32, .cpu = GetParam()};
    std::shared_ptr<const ir::Compiled> compiled;
    EXPECT_NO_THROW(compiled = driver::compile(graph, options));
    if (!compiled) continue;
    const ir::Graph reference = passes::unoptimised(graph, driver::resolved(options));
    // One compilation serves every shape.
    for (const std::uint32_t data : {seed, seed + 1}) {
      const runtime::Inputs inputs = random_inputs(graph, data);
      const runtime::Tensors actual = runtime::evaluate(compiled, inputs, pool_);
      EXPECT_TRUE(agree(actual, runtime::interpret(reference, inputs), 1e-4));
      runtime::ThreadPool alone(1);
      EXPECT_TRUE(agree(runtime::evaluate(compiled, inputs, alone), actual, 0))
          << "threads change the result";
    }
  }
}

TEST(LongSequences, RandomProgramsMatchTheInterpreter) {
  runtime::ThreadPool pool(2);
  for (const std::uint32_t seed : seeds(30)) {
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const auto compiled = driver::compile(
        graph, {.gradients = true, .long_sequences = true, .precision = Precision::F32});
    const runtime::Inputs inputs = random_inputs(graph, seed);
    EXPECT_TRUE(agree(runtime::evaluate(compiled, inputs, pool),
                      runtime::interpret(passes::unoptimised(graph, {.gradients = true}), inputs),
                      1e-4));
  }
}

TEST(InPlace, BackwardPassesOfRandomProgramsMatchTheInterpreter) {
  runtime::ThreadPool pool(2);
  for (const std::uint32_t number : seeds(40)) {
    const std::uint32_t seed = 7000 + number;
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const CompileOptions options{.gradients = true,
                                 .input_gradients = true,
                                 .cotangents = true,
                                 .long_sequences = number % 4 == 0,
                                 .in_place = true,
                                 .precision = Precision::F32};
    const auto compiled = driver::compile(graph, options);
    const ir::Graph reference = passes::unoptimised(graph, driver::resolved(options));
    runtime::Inputs inputs = random_inputs(graph, seed);
    for (const ir::Output& output : reference.outputs) {
      runtime::Tensor& given = inputs.cotangents[output.port.text()] = runtime::zeros(
          runtime::DType::F64,
          runtime::padded_shape(reference, inputs.batch, reference[output.value].type));
      for (std::size_t i = 0; i < given.doubles().size(); ++i)
        given.doubles()[i] = std::cos(seed + i);
    }
    EXPECT_TRUE(agree(runtime::evaluate(compiled, inputs, pool),
                      runtime::interpret(reference, inputs), 1e-4));
    const runtime::Executable program(compiled, pool);
    for (const ir::Output& output : graph.outputs)
      EXPECT_FALSE(program.is_backward(program.port(output.port)));
  }
}

// The interpreter rounds where the optimised graph says to, so only a near tie rounds differently.
TEST_P(CompiledRandomPrograms, MatchTheInterpreterInBf16) {
  for (const std::uint32_t number : seeds(15)) {
    const std::uint32_t seed = first_seed() + 50000 + number;
    SCOPED_TRACE(seed);
    const ir::Graph graph = random_program(seed);
    const auto compiled = driver::compile(
        graph, {.gradients = true, .precision = Precision::BF16, .cpu = GetParam()});
    const runtime::Inputs inputs = random_inputs(graph, seed);
    EXPECT_TRUE(agree(runtime::evaluate(compiled, inputs, pool_),
                      runtime::interpret(compiled->plan.graph, inputs), 1e-2));
  }
}

INSTANTIATE_TEST_SUITE_P(Processors, CompiledRandomPrograms,
                         testing::Values("native", "x86-64-v3", "nehalem"));

}  // namespace
}  // namespace heed::test
