// The GPU's kernels at the sizes where its generators change their ways.
#include <gmock/gmock.h>

#include "ir/builder.h"
#include "passes/pipeline.h"
#include "runtime/interpreter.h"
#include "tests/cuda/gpu.h"
#include "tests/support/random_program.h"

namespace heed::test {
namespace {

using namespace ir;

class GpuKernels : public testing::Test {
 protected:
  static constexpr IndexId kS = 1;
  static constexpr IndexId kT = 2;

  GpuKernels() {
    graph_.lengths = {"S", "T"};
    graph_.add_index("s", 0);
    graph_.add_index("t", 1);
  }

  void set_loss(Value x) {
    const Type type = b_.type(x);
    graph_.outputs = {{ir::Port::output("loss"),
                       b_.sum(x, default_labels(type.shape.size()), "", type.rows), true}};
  }

  Value layer(const std::string& name, Value x, std::int64_t size) {
    const std::int64_t inputs = b_.type(x).shape[0];
    const Value product = b_.dot(b_.parameter(name, {size, inputs}), "nk", x, "k", "n");
    return b_.map(Function::Sin, {b_.mul(product, b_.constant(1 / std::sqrt(inputs)))});
  }

  // Against the processor, which other tests hold to the interpreter, as that is slow at these
  // sizes.
  Compiled check(const runtime::BatchShape& batch, Precision precision, bool spread = false) {
    const CompileOptions options{
        .gradients = true, .input_gradients = true, .precision = precision};
    const runtime::Inputs inputs = random_inputs(graph_, batch, 1);
    Compiled compiled = for_gpu(graph_, options, spread);
    EXPECT_TRUE(agree(run_twice(compiled, inputs),
                      runtime::evaluate(driver::compile(graph_, options), inputs, pool_),
                      precision == Precision::F32 ? 1e-5 : 2e-3));
    return compiled;
  }

  // `examples` of lengths from 1 to `longest`.
  static runtime::BatchShape ragged(int examples, int longest) {
    runtime::BatchShape batch{examples, {{}, {}}};
    for (int i = 0; i < examples; ++i) {
      batch.lengths[0].push_back(longest - i * 7 % longest);
      batch.lengths[1].push_back(1 + i % 3);
    }
    return batch;
  }

  void recurrence(std::int64_t size, std::int64_t inner) {
    const Value h = b_.open_carry(b_.filled(0.5, {.shape = {size}}), kS, false, {});
    const Value x = b_.input("x", {Element::F32, {kS}, {size}});
    const Value next =
        b_.add(b_.add(layer("w", layer("u", h, inner), size), layer("v", h, size)), x);
    b_.close_carry(h, next);
    set_loss(b_.map(Function::Sin, {next}));
  }

  Graph graph_;
  Builder b_{graph_};
  runtime::ThreadPool pool_{1};
};

TEST_F(GpuKernels, ProductsOfOddSizes) {
  set_loss(layer("w", b_.input("x", {Element::F32, {kS}, {331}}), 77));
  check(ragged(5, 19), Precision::F32);
  check(ragged(5, 19), Precision::BF16);
}

TEST_F(GpuKernels, ProductsThatAreCopiedInChunks) {
  set_loss(layer("w", b_.input("x", {Element::F32, {kS}, {72}}), 344));
  check(ragged(9, 37), Precision::F32);
  check(ragged(9, 37), Precision::BF16);
}

TEST_F(GpuKernels, LargeProductsGoToTheLibraryWithTheirPaddingCleared) {
  const Value x = b_.map(Function::Sin, {b_.input("x", {Element::F32, {kS}, {512}})});
  set_loss(layer("w", x, 1031));
  EXPECT_EQ(launches(check(ragged(3, 9), Precision::BF16)).library.size(), 3);
}

TEST_F(GpuKernels, AScanSpreadsItsWeightsOverATeam) {
  recurrence(72, 300);
  const Compiled compiled = check(ragged(70, 3), Precision::BF16, true);
  ASSERT_EQ(launches(compiled).scans.size(), 2);
  for (const auto& [scan, launch] : launches(compiled).scans) EXPECT_GT(launch.team, 1);
}

// The product's columns are dealt as the gates' are, so that no barrier comes between them.
TEST_F(GpuKernels, GatesFollowTheirProductOnTheSameBlock) {
  for (const std::int64_t size : {136, 139}) {
    graph_.nodes.clear();
    Builder b(graph_);
    const Value h = b.open_carry(b.filled(0.5, {.shape = {size}}), kS, false, {});
    const Value gates = b.add(b.dot(b.parameter("w", {2 * size, size}), "nk", h, "k", "n"),
                              b.input("x", {Element::F32, {kS}, {2 * size}}));
    const auto gate = [&](int i) {
      return b.map(Function::Sigmoid, {b.mul(b.slice(gates, 0, i * size, size), b.constant(0.2))});
    };
    const Value next = b.sub(b.mul(gate(0), h), gate(1));
    b.close_carry(h, next);
    graph_.outputs = {
        {ir::Port::output("loss"), b.sum(b.map(Function::Sin, {next}), "i", "", {kS}), true}};
    const Compiled compiled = check(ragged(40, 3), Precision::BF16, true);
    std::size_t barriers = 0;
    for (const std::string& ptx : launches(compiled).modules) {
      for (std::size_t at = 0; (at = ptx.find("red.release", at + 1)) != std::string::npos;)
        ++barriers;
    }
    EXPECT_EQ(barriers, 2) << "one for each direction";
  }
}

TEST_F(GpuKernels, AScanOfOddSizes) {
  recurrence(37, 531);
  check(ragged(3, 5), Precision::BF16);
}

TEST_F(GpuKernels, AScanWhoseWeightsDoNotFitIsALaunchForEachKernel) {
  recurrence(136, 136);
  CompileOptions options{.gradients = true, .gpu = 0};
  backend::cuda::Gpu small = driver::describe(*driver::find_device(options));
  small.shared_bytes = 8 << 10;
  const Compiled compiled = driver::compile_for_gpu(graph_, options, small);
  EXPECT_TRUE(launches(compiled).scans.empty());
  const runtime::Inputs inputs = random_inputs(graph_, ragged(2, 3), 1);
  EXPECT_TRUE(
      agree(run_twice(compiled, inputs), run_twice(for_gpu(graph_, options), inputs), 2e-3));
}

TEST_F(GpuKernels, ATeamTakesALargeBatchInRounds) {
  const Value h = b_.open_carry(b_.constant(0), kS, false, {});
  const Value next = b_.map(Function::Tanh, {b_.add(h, b_.input("x", {Element::F32, {kS}, {}}))});
  b_.close_carry(h, next);
  set_loss(next);
  check(ragged(300 * runtime::cuda::Device::open(0).multiprocessors, 2), Precision::F32);
}

TEST_F(GpuKernels, AnEmbeddingsGradientAddsRepeatedIds) {
  const Value table = b_.parameter("table", {35, 132});
  set_loss(b_.map(Function::Sin, {b_.gather(table, b_.input("id", {Element::I32, {kS}, {}}))}));
  check(ragged(31, 40), Precision::F32);
}

TEST_F(GpuKernels, WideLogits) {
  const Value logits = b_.add(b_.input("x", {Element::F32, {kT}, {}}), b_.parameter("b", {20003}));
  set_loss(b_.cross_entropy(b_.map(Function::Sin, {logits}),
                            b_.input("id", {Element::I32, {kT}, {}}), 0.1));
  check(ragged(2, 1), Precision::F32);
}

TEST_F(GpuKernels, AttentionWithHeadsAndDropout) {
  const Value keys = b_.input("keys", {Element::F32, {kS}, {8, 32}});
  const Value queries = b_.input("queries", {Element::F32, {kT}, {8, 32}});
  const Value weights = b_.dropout(b_.softmax(b_.dot(queries, "hk", keys, "hk", "h"), kS), 0.1, {});
  set_loss(b_.map(Function::Sin, {b_.dot(weights, "h", keys, "hk", "hk", {kS})}));
  check(ragged(3, 70), Precision::F32);
}

TEST_F(GpuKernels, AdditiveAttentionInAScan) {
  const Value memory = b_.input("memory", {Element::F32, {kS}, {512}});
  const Value h = b_.open_carry(b_.filled(0, {.shape = {512}}), kT, false, {});
  const Value score =
      b_.dot(b_.parameter("v", {512}), "i", b_.map(Function::Tanh, {b_.add(h, memory)}), "i", "");
  const Value next =
      b_.dot(b_.softmax(b_.mul(score, b_.constant(0.1)), kS), "", memory, "i", "i", {kS});
  b_.close_carry(h, next);
  set_loss(b_.map(Function::Sin, {next}));
  check(ragged(3, 21), Precision::F32);
}

TEST_F(GpuKernels, AnExamplesResultsDoNotDependOnItsNeighbours) {
  recurrence(40, 48);
  graph_.outputs = {
      {ir::Port::output("y"), layer("out", graph_[graph_.outputs[0].value].operands[0], 24)}};
  const Compiled compiled = for_gpu(graph_, {}, true);
  runtime::Inputs inputs = random_inputs(graph_, ragged(19, 9), 1);
  std::vector<double> together = to_doubles(run_twice(compiled, inputs).at("y"));
  inputs.batch = {1, {{9}, {1}}};
  const std::vector<double> alone = to_doubles(run_twice(compiled, inputs).at("y"));
  together.resize(alone.size());
  EXPECT_EQ(alone, together);
}

TEST_F(GpuKernels, AnIdOutsideItsTableIsAnError) {
  graph_.files = {"mine.heed"};
  b_.locate({0, 7, 3});
  set_loss(b_.gather(b_.parameter("positions", {4, 2}), b_.convert(b_.position(kS), Element::I32)));
  const Compiled compiled = for_gpu(graph_, {.gradients = true});
  EXPECT_THAT([&] { run_twice(compiled, random_inputs(graph_, {2, {{2, 5}, {1, 1}}}, 4)); },
              testing::ThrowsMessage<UserError>(
                  "mine.heed:7:3: index 4 is outside `positions`, which has 4 entries"));
}

TEST_F(GpuKernels, ABatchTooLargeForMemoryIsRefusedAndTheNextRuns) {
  graph_.outputs = {{ir::Port::result("y"),
                     b_.map(Function::Sin, {b_.input("x", {Element::F32, {kS, kT}, {4096}})})}};
  const Compiled compiled = for_gpu(graph_, {});
  runtime::Executable program(compiled, pool_);
  EXPECT_THAT([&] { program.resize({1, {{8192}, {8192}}}); },
              testing::ThrowsMessage<UserError>(testing::HasSubstr("this batch needs")));
  EXPECT_THAT([&] { program.resize({1, {{100000}, {100000}}}); },
              testing::ThrowsMessage<UserError>(testing::HasSubstr("more than 2^31")));
  const runtime::Inputs inputs = random_inputs(graph_, ragged(1, 2), 1);
  EXPECT_TRUE(agree(runtime::evaluate(program, inputs),
                    runtime::interpret(passes::unoptimised(graph_, {}), inputs), 1e-4));
}

}  // namespace
}  // namespace heed::test
