// Compiled kernels at the sizes and values where generators go wrong.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "driver/compile.h"
#include "ir/amx_grant.h"
#include "ir/builder.h"
#include "ir/compiled.h"
#include "ir/elementwise.h"
#include "passes/pipeline.h"
#include "runtime/executable.h"
#include "runtime/interpreter.h"
#include "runtime/row_list.h"
#include "tests/support/compare.h"
#include "tests/support/random_program.h"
#include "toolkit/decode/ancestry.h"

namespace heed::test {
namespace {

using namespace ir;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Kernels : public testing::Test {
 protected:
  Kernels() {
    graph_.lengths = {"S", "T"};
    graph_.add_index("s", 0);
    graph_.add_index("t", 1);
  }

  runtime::Tensors run(const runtime::Inputs& inputs, const CompileOptions& options) {
    return runtime::evaluate(driver::compile(graph_, options), inputs, pool_);
  }
  runtime::Tensors reference(const runtime::Inputs& inputs, bool gradients = true) const {
    return runtime::interpret(
        passes::unoptimised(graph_, {.gradients = gradients, .input_gradients = true}), inputs);
  }
  void set_loss(Value x) {
    const Type type = b_.type(x);
    graph_.outputs = {{ir::Port::output("loss"),
                       b_.sum(x, default_labels(type.shape.size()), "", type.rows), true}};
  }

  static constexpr IndexId kS = 1;
  static constexpr IndexId kT = 2;
  const CompileOptions exact_{
      .gradients = true, .input_gradients = true, .precision = Precision::F32};
  Graph graph_;
  Builder b_{graph_};
  runtime::ThreadPool pool_{2};
};

TEST_F(Kernels, ElementwiseFunctionsMatchTheMathsLibrary) {
  std::vector<double> values{0,   kInfinity, -kInfinity, NAN, 1e30, -1e30, 87, -87, 88.5,
                             1e8, 100,       -100,       2,   -2,   3,     -3, 0.5};
  for (int i = -120; i <= 40; ++i)
    values.insert(values.end(), {std::pow(1.11F, i), -std::pow(1.11F, i)});
  for (double& value : values) value = static_cast<float>(value);
  const auto size = static_cast<std::int64_t>(values.size());
  runtime::Inputs inputs{{1, {{1}, {1}}}};
  std::vector<Value> operands;
  for (const char* name : {"x", "y", "z"}) {
    operands.push_back(b_.parameter(name, {size}));
    inputs.tensors[name] = runtime::make_tensor({size}, values);
    std::rotate(values.begin(), values.begin() + 7, values.end());
  }
  for (const Elementwise& row : elementwise_table()) {
    graph_.outputs.push_back(
        {Port::result(std::string(row.name)),
         b_.map(row.function, {operands.begin(), operands.begin() + row.arity})});
  }
  const runtime::Tensors actual = run(inputs, {});
  for (const auto& [name, expected] : reference(inputs, false)) {
    const bool periodic = name == "sin" || name == "cos";
    for (std::int64_t i = 0; i < size; ++i) {
      const double x = inputs.tensors["x"].doubles()[i];
      const double y = inputs.tensors["y"].doubles()[i];
      // IEEE gives pow special values at the infinities.
      if (name == "pow" && !std::isfinite(x + y)) continue;
      const double wanted = static_cast<float>(expected.doubles()[i]);
      const double got = actual.at(name).doubles()[i];
      const double bound =
          periodic ? 1e-6 : std::abs(wanted) * (name == "pow" ? 2e-5 : 1e-6) + 1e-37;
      EXPECT_TRUE(got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
                  std::abs(got - wanted) <= bound)
          << name << "(" << x << ", " << y << ") is " << got << ", not " << wanted;
    }
  }
}

// Several blocks of rows, of columns and of the summed axis, each with a ragged end.
TEST_F(Kernels, LargeProductsOfOddSizes) {
  const Value x = b_.input("x", {Element::F32, {kS}, {531}});
  set_loss(b_.map(Function::Sin, {b_.mul(b_.dot(b_.parameter("w", {277, 531}), "nk", x, "k", "n"),
                                         b_.constant(0.1))}));
  const runtime::Inputs inputs =
      random_inputs(graph_, {5, {{55, 1, 17, 54, 30}, {1, 1, 1, 1, 1}}}, 1);
  const runtime::Tensors expected = reference(inputs);
  for (CompileOptions options = exact_; const char* cpu : {"native", "x86-64"}) {
    options.cpu = cpu;
    options.precision = Precision::F32;
    EXPECT_TRUE(agree(run(inputs, options), expected, 1e-5)) << cpu;
    options.precision = Precision::BF16;
    EXPECT_TRUE(agree(run(inputs, options), expected, 1e-2)) << cpu;
  }
}

// Its gradients are products of inputs too, so nothing is rounded twice and no tie can differ.
class Products : public Kernels {
 protected:
  void define(std::int64_t depth, std::int64_t columns) {
    const Value x = b_.input("x", {Element::F32, {kS}, {depth}});
    const Value y = b_.dot(b_.parameter("w", {columns, depth}), "nk", x, "k", "n");
    set_loss(b_.mul(y, b_.input("g", {Element::F32, {kS}, {columns}})));
    graph_.outputs.push_back({ir::Port::output("y"), y});
  }
  runtime::Inputs feed(const std::vector<std::int32_t>& lengths) const {
    return random_inputs(graph_, {std::ssize(lengths), {lengths, lengths}}, 11);
  }
  testing::AssertionResult is_right(const std::shared_ptr<const Compiled>& compiled,
                                    const runtime::Inputs& inputs) {
    return agree(runtime::evaluate(compiled, inputs, pool_),
                 runtime::interpret(compiled->plan.graph, inputs), 1e-5);
  }

  const CompileOptions bf16_{
      .gradients = true, .input_gradients = true, .precision = Precision::BF16};
};

// The depth and the columns: below, at and beyond a word, a tile, a panel and a block.
class RaggedProducts : public Products, public testing::WithParamInterface<std::pair<int, int>> {
 protected:
  RaggedProducts() { define(GetParam().first, GetParam().second); }
};
INSTANTIATE_TEST_SUITE_P(Sizes, RaggedProducts,
                         testing::Values(std::pair{2, 3}, std::pair{31, 17}, std::pair{64, 32},
                                         std::pair{33, 65}, std::pair{1061, 5},
                                         std::pair{7, 1061}));

// Rows that fill tiles or not, that lie evenly or have gaps, and that sum in more than one piece.
TEST_P(RaggedProducts, MatchTheInterpreter) {
  const auto compiled = driver::compile(graph_, bf16_);
  for (const std::vector<std::int32_t>& lengths :
       {std::vector{1}, {2}, {16}, {17}, {16, 16}, {33}, {40, 1, 9}, {300, 247}}) {
    EXPECT_TRUE(is_right(compiled, feed(lengths))) << testing::PrintToString(lengths);
  }
}

TEST_P(RaggedProducts, SumBytesExactly) {
  const runtime::Inputs rows = feed({40, 1, 25});
  EXPECT_TRUE(agree({{"y", run(rows, {.precision = Precision::Int8}).at("y")}},
                    {{"y", run(rows, {.precision = Precision::Int8, .cpu = "x86-64"}).at("y")}},
                    1e-6));
}

TEST_P(RaggedProducts, DependOnNeitherThreadsNorNeighbours) {
  const auto compiled = driver::compile(graph_, bf16_);
  runtime::Inputs rows = feed({70, 3, 58});
  const runtime::Tensors together = runtime::evaluate(compiled, rows, pool_);
  for (const int threads : {1, 16}) {
    runtime::ThreadPool pool(threads);
    EXPECT_TRUE(agree(runtime::evaluate(compiled, rows, pool), together, 0)) << threads;
  }
  // The first row: among neighbours that are NaN, and then alone.
  const std::span<double> x = rows.tensors["x"].doubles();
  std::fill(x.begin() + GetParam().first, x.end(), NAN);
  runtime::Inputs alone = feed({1});
  alone.tensors["w"] = rows.tensors["w"];
  std::copy_n(x.begin(), GetParam().first, alone.tensors["x"].doubles().begin());
  for (const runtime::Inputs* batch : {&rows, &alone}) {
    const std::vector<double> y = to_doubles(runtime::evaluate(compiled, *batch, pool_).at("y"));
    EXPECT_TRUE(
        std::equal(y.begin(), y.begin() + GetParam().second, together.at("y").doubles().begin()));
  }
}

// In a new process, since a grant lasts. A signal stack that cannot hold the tiles brings a
// refusal.
TEST_F(Products, DoWithoutAmxIfItIsRefused) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  define(33, 65);
  const auto refused_and_right = [&] {
    std::vector<char> memory(8192);
    const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
    if (sigaltstack(&stack, nullptr) == 0 && ir::request_amx()) return false;
    return static_cast<bool>(is_right(driver::compile(graph_, bf16_), feed({20})));
  };
  EXPECT_EXIT(std::_Exit(refused_and_right() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(Kernels, WideLogitsAreUsedUpInScratch) {
  const Value x = b_.input("x", {Element::F32, {kT}, {7}});
  const Value logits =
      b_.add(b_.dot(b_.parameter("w", {2051, 7}), "nk", x, "k", "n"), b_.parameter("bias", {2051}));
  set_loss(
      b_.cross_entropy(b_.name(logits, "logits"), b_.input("id", {Element::I32, {kT}, {}}), 0.1));
  EXPECT_THAT(ir::print(driver::compile(graph_, exact_)->plan),
              testing::HasSubstr("%logits : f32[2051] scratch"));
  const runtime::Inputs inputs = random_inputs(graph_, {3, {{1, 1, 1}, {60, 1, 50}}}, 8);
  const runtime::Tensors expected = reference(inputs);
  EXPECT_TRUE(agree(run(inputs, exact_), expected, 1e-5));
  EXPECT_TRUE(
      agree(run(inputs, {.gradients = true, .input_gradients = true, .precision = Precision::BF16}),
            expected, 1e-2));
}

TEST_F(Kernels, ProductsOfBytes) {
  const Value x = b_.input("x", {Element::F32, {kS}, {531}});
  const Value hidden = b_.dot(b_.parameter("w", {77, 531}), "nk", x, "k", "n");
  graph_.outputs = {
      {ir::Port::output("y"), b_.dot(hidden, "k", b_.parameter("u", {77, 35}), "kn", "n")}};
  const runtime::Inputs inputs = random_inputs(graph_, {2, {{9, 2}, {1, 1}}}, 9);
  const runtime::Tensors native = run(inputs, {.precision = Precision::Int8});
  EXPECT_TRUE(agree(native, reference(inputs, false), 2e-2));
  EXPECT_TRUE(agree(
      native, runtime::interpret(passes::optimise(graph_, {.precision = Precision::Int8}), inputs),
      1e-3));
  EXPECT_TRUE(agree(native, run(inputs, {.precision = Precision::Int8, .cpu = "x86-64"}), 1e-6));
}

TEST_F(Kernels, LongSelfAttentionRecomputesItsWeights) {
  const IndexId other = graph_.add_index("s", 0);
  const Value queries = b_.input("x", {Element::F32, {kS}, {4, 5}});
  const Value keys = b_.rename(b_.mul(queries, b_.parameter("w", {4, 5})), {{kS, other}});
  const Value weights =
      b_.dropout(b_.softmax(b_.dot(queries, "hk", keys, "hk", "h"), other), 0.1, {});
  set_loss(b_.map(Function::Sin, {b_.dot(weights, "h", keys, "hk", "hk", {other})}));
  CompileOptions options = exact_;
  options.long_sequences = true;
  const auto compiled = driver::compile(graph_, options);
  for (const auto& [value, buffer] : compiled->plan.buffers)
    EXPECT_FALSE(buffer.rows.covers({kS, other}));
  const runtime::Inputs inputs = random_inputs(graph_, {3, {{70, 1, 33}, {1, 1, 1}}}, 10);
  EXPECT_TRUE(agree(runtime::evaluate(compiled, inputs, pool_), reference(inputs), 1e-5));
}

TEST_F(Kernels, SaturatedScoresAndLogits) {
  const Value memory = b_.input("memory", {Element::F32, {kS}, {19}});
  const Value query = b_.input("query", {Element::F32, {kT}, {19}});
  const Value score = b_.mul(b_.dot(query, "i", memory, "i", ""), b_.constant(1e6));
  const Value context = b_.dot(b_.softmax(score, kS), "", memory, "i", "i", {kS});
  set_loss(b_.cross_entropy(b_.mul(context, b_.constant(1e4)),
                            b_.input("id", {Element::I32, {kT}, {}})));
  const runtime::Inputs inputs = random_inputs(graph_, {3, {{7, 1, 4}, {1, 5, 3}}}, 2);
  EXPECT_TRUE(agree(run(inputs, exact_), reference(inputs), 1e-4));
}

TEST_F(Kernels, TheUntakenSideOfASelectSendsNoNan) {
  const Value x = b_.input("x", {Element::F32, {kS}, {9}});
  const Value logs = b_.map(Function::Log, {x});
  const Value all_positive = b_.map(
      Function::Less,
      {b_.reduce(op::Reduce::Kind::Max, b_.map(Function::Neg, {x}), "i", "", {}), b_.constant(0)});
  const Value zero = b_.constant(0);
  set_loss(b_.add(
      b_.select(b_.map(Function::Less, {zero, x}), b_.map(Function::Sqrt, {x}), zero),
      b_.select(all_positive, b_.dot(b_.parameter("w", {9, 9}), "nk", logs, "k", "n"), zero)));
  const runtime::Inputs inputs = random_inputs(graph_, {2, {{3, 2}, {1, 1}}}, 3);
  // `agree` fails on any NaN.
  EXPECT_TRUE(agree(run(inputs, exact_), reference(inputs), 1e-4));
}

TEST_F(Kernels, NorDoesItThroughALoopOrBesideAnotherUse) {
  const Value x = b_.map(Function::Log, {b_.input("x", {Element::F32, {kS}, {9}})});
  const Value h = b_.open_carry(b_.filled(1, {.shape = {9}}), kS, false, {});
  const Value next = b_.mul(b_.mul(h, x), b_.parameter("w", {9}));
  b_.close_carry(h, next);
  const Value zero = b_.constant(0);
  set_loss(b_.add(b_.select(b_.equal(next, next), next, zero), b_.last(h, kS, true)));
  const runtime::Inputs inputs = random_inputs(graph_, {2, {{3, 2}, {1, 1}}}, 3);
  EXPECT_TRUE(agree(run(inputs, exact_), reference(inputs), 1e-4));
}

TEST_F(Kernels, AnImpossiblePathHasNoGradient) {
  const Value x = b_.input("x", {Element::F32, {}, {4}});
  const Value impossible = b_.logsumexp(b_.add(x, b_.constant(-kInfinity)), "i", "");
  set_loss(b_.logsumexp(b_.concat({x, b_.reshape(impossible, {1})}, 0), "i", ""));
  const runtime::Inputs inputs = random_inputs(graph_, 3);
  EXPECT_TRUE(agree(run(inputs, exact_), reference(inputs), 1e-4));
}

TEST_F(Kernels, AnIdOutsideItsTableIsAnError) {
  graph_.files = {"mine.heed"};
  b_.locate({0, 7, 3});
  set_loss(b_.gather(b_.parameter("positions", {4, 2}), b_.convert(b_.position(kS), Element::I32)));
  const runtime::Inputs inputs = random_inputs(graph_, {2, {{2, 5}, {1, 1}}}, 4);
  const auto error = testing::ThrowsMessage<UserError>(
      "mine.heed:7:3: index 4 is outside `positions`, which has 4 entries");
  EXPECT_THAT([&] { run(inputs, exact_); }, error);
  EXPECT_THAT([&] { reference(inputs); }, error);
}

TEST_F(Kernels, ABatchTooLargeForMemoryIsRefused) {
  set_loss(b_.input("x", {Element::F32, {kS, kT}, {4096}}));
  runtime::Executable program(driver::compile(graph_, {}), pool_);
  EXPECT_THAT(
      [&] { program.resize({1, {{100000}, {100000}}}); },
      testing::ThrowsMessage<UserError>(testing::HasSubstr("this batch needs 153183.9 GiB")));
}

TEST_F(Kernels, DropoutKeepsItsShareAndDrawsAfresh) {
  const Value ones = b_.filled(1, {.shape = {1000}});
  graph_.outputs = {{ir::Port::output("first"), b_.dropout(ones, 0.3, {kS})},
                    {ir::Port::output("second"), b_.dropout(ones, 0.3, {kS})}};
  const auto compiled = driver::compile(graph_, {});
  runtime::Inputs inputs{{2, {{20, 20}, {1, 1}}}, {}, 5};
  runtime::Tensors masks = runtime::evaluate(compiled, inputs, pool_);
  inputs.key = 6;
  const std::vector<double> next_run =
      to_doubles(runtime::evaluate(compiled, inputs, pool_)["first"]);
  const std::vector<double> mask = to_doubles(masks["first"]);
  const std::vector<double> second = to_doubles(masks["second"]);
  EXPECT_NEAR(std::accumulate(mask.begin(), mask.end(), 0.0) / 40000, 1, 0.015);
  // Independent masks of mean 1 have a mean product of 1; equal ones have 1 / 0.7.
  const auto overlap = [&](const double* other) {
    return std::inner_product(mask.begin(), mask.begin() + 20000, other, 0.0) / 20000;
  };
  for (const double* other : {&mask[1], &mask[1000], &mask[20000], next_run.data(), second.data()})
    EXPECT_NEAR(overlap(other), 1, 0.03);
}

TEST_F(Kernels, LongSequences) {
  const Value h = b_.open_carry(b_.filled(0, {.shape = {3}}), kS, false, {});
  const Value next =
      b_.map(Function::Tanh, {b_.add(b_.dot(b_.parameter("w", {3, 3}), "nk", h, "k", "n"),
                                     b_.input("x", {Element::F32, {kS}, {3}}))});
  b_.close_carry(h, next);
  set_loss(next);
  const runtime::Inputs inputs = random_inputs(graph_, {2, {{3000, 1}, {1, 1}}}, 7);
  EXPECT_TRUE(agree(run(inputs, exact_), reference(inputs), 1e-4));
}

// Each beam sums its own inputs, by a carry and over its past, and swaps ancestors after each step.
TEST_F(Kernels, BeamsTakeOverTheirParentsState) {
  graph_.stepped = kT;
  const IndexId prefix = graph_.add_index("u", 1, kT);
  const Value x = b_.input("previous", {Element::F32, {kT}, {}});
  const Value before = b_.open_carry(b_.constant(0), kT, false, {});
  b_.close_carry(before, b_.add(before, x));
  graph_.outputs = {
      {ir::Port::output("carried"), b_.mul(b_.add(before, x), b_.constant(2))},
      {ir::Port::output("cached"), b_.sum(b_.rename(b_.add(x, x), {{kT, prefix}}), {prefix})}};
  runtime::Executable program(driver::compile(graph_, {.beams = true}), pool_);
  program.resize({2, {{1, 1}, {4, 4}, {3, 3}}});
  program.poison();
  toolkit::Ancestry ancestry(program.ancestors(), 6, 3);
  program.run();
  const std::vector<std::int32_t> parents{2, 0, 0, 1, 1, 2};
  std::vector<float> sums(6);
  for (int step = 0; step < 4; ++step) {
    for (int i = 0; i < 6; ++i)
      sums[i] +=
          2 * (*program.view(program.port(Port::previous())).at<float>({i / 3, step, i % 3}) =
                   static_cast<float>(10 * step + i));
    program.step(step);
    const std::vector<float> old = sums;
    for (int i = 0; i < 6; ++i) {
      for (const char* name : {"carried", "cached"})
        EXPECT_EQ(*program.view(program.port(Port::result(name))).at<float>({i / 3, step, i % 3}),
                  old[i])
            << name;
      sums[i] = old[i / 3 * 3 + parents[i]];
    }
    ancestry.reorder(step, parents);
  }
}

TEST(Tasks, AreCutIntoPartsOnlyForIdleThreads) {
  Frame frame{.point_count = 900};
  const Grid grid{.columns = 8, .most_parts = 8};
  EXPECT_EQ(runtime::cut_into_tasks(grid, 2, frame), 8);
  EXPECT_EQ(runtime::cut_into_tasks(grid, 16, frame), 16);
  EXPECT_EQ(frame.parts, 2);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  runtime::ThreadPool few(4), many(16);
  for (int round = 0; round < 1000; ++round) {
    runtime::ThreadPool& pool = round < 500 ? few : many;
    std::vector<int> counts(round % 23);
    int* const data = counts.data();
    pool.run(
        std::ssize(counts),
        [](const void* context, std::int64_t task, int) {
          ++(*static_cast<int* const*>(context))[task];
        },
        static_cast<const void*>(&data));
    EXPECT_THAT(counts, testing::Each(1));
  }
}

}  // namespace
}  // namespace heed::test
