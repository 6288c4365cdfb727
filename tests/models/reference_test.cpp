// Holds every model to the same model in PyTorch (see make_reference.py).
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "passes/pipeline.h"
#include "tests/frontend/engines.h"
#include "tests/models/reference.h"

namespace heed::test {
namespace {

using frontend::Mode;

constexpr double kTolerance = 1e-4;

double norm(const std::vector<double>& values) {
  double total = 0;
  for (const double value : values) total += value * value;
  return std::sqrt(total);
}

// `floor` gives a scale to what should be zero, such as the gradient of a key's bias.
void expect_close(const Tensors& got, const Tensors& expected, const std::string& name,
                  double floor = 0) {
  ASSERT_TRUE(got.contains(name)) << name;
  const std::vector<double> wanted = to_doubles(expected.at(name));
  ASSERT_EQ(got.at(name).shape, expected.at(name).shape) << name;
  std::vector<double> difference = to_doubles(got.at(name));
  for (std::size_t i = 0; i < difference.size(); ++i) difference[i] -= wanted[i];
  EXPECT_LE(norm(difference), kTolerance * (norm(wanted) + floor)) << name;
}

using Case = std::tuple<std::string, Engine>;

std::string case_name(const testing::TestParamInfo<Case>& info) {
  return std::get<0>(info.param) + "_" + name_of(std::get<1>(info.param));
}

auto cases(bool with_logits) {
  return testing::Combine(testing::ValuesIn(reference_names(with_logits)),
                          testing::Values(Engine::Interpreter, Engine::Jit));
}

using Training = testing::TestWithParam<Case>;

TEST_P(Training, LossAndGradientsMatchPyTorch) {
  const auto& [name, engine] = GetParam();
  const Reference reference(name);
  EXPECT_EQ(reference.model.warnings(), "");
  const Tensors got = run(engine, reference.model.graph(Mode::Run), reference.inputs, true);

  double whole = 0;
  for (const auto& entry : with_prefix(reference.expected, "grad.")) {
    whole = std::hypot(whole, norm(to_doubles(entry.second)));
  }
  for (const auto& entry : reference.expected) {
    if (entry.first == "logits") continue;
    expect_close(got, reference.expected, entry.first,
                 entry.first.starts_with("grad.") ? 0.01 * whole : 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Models, Training, cases(false), case_name);

using Prediction = testing::TestWithParam<Case>;

// Compiled code takes a decoder one step at a time, through its cache.
TEST_P(Prediction, GivesTheLogitsOfScoringAndOfPyTorch) {
  const auto& [name, engine] = GetParam();
  Reference reference(name);
  const Tensors scored = run(engine, reference.model.graph(Mode::Score), reference.inputs);
  expect_close(scored, reference.expected, "logits");

  const frontend::Interface& interface = reference.model.interface();
  const Tensor target = reference.inputs.tensors.extract(interface.target).mapped();
  if (interface.task == frontend::Task::Generate) {
    reference.inputs.tensors["previous"] = previous_of(target);
  }
  expect_close(run(engine, reference.model.graph(Mode::Predict), reference.inputs), scored,
               "logits");
}

INSTANTIATE_TEST_SUITE_P(Models, Prediction, cases(true), case_name);

ir::Graph optimised_training(const std::string& name) {
  return passes::optimise(Reference(name).model.graph(Mode::Train), {.gradients = true});
}

std::int64_t count_regions(const ir::Graph& graph, ir::Region::Kind kind) {
  return std::ranges::count(graph.regions, kind, &ir::Region::kind);
}

// The backward pass may take several kernels, since what feeds no carry leaves the loop.
TEST(Models, EveryScoreFusesInBothDirections) {
  for (const std::string& name : reference_names(true)) {
    if (!name.starts_with("score_")) continue;
    const ir::Graph graph = optimised_training(name);
    EXPECT_EQ(count_regions(graph, ir::Region::Kind::Attention), 1) << name;
    EXPECT_GE(count_regions(graph, ir::Region::Kind::AttentionGrad), 1) << name;
  }
}

TEST(Models, TheTransformerTrainsInParallelOverTime) {
  const ir::Graph graph = optimised_training("transformer");
  EXPECT_EQ(count_regions(graph, ir::Region::Kind::Scan), 0);
  EXPECT_EQ(count_regions(graph, ir::Region::Kind::ReverseScan), 0);
  EXPECT_EQ(count_regions(graph, ir::Region::Kind::Attention), 9);
}

// A key is projected once, at its own step, and is then read from the cache.
TEST(Models, TheTransformerProjectsNoPastStepAgain) {
  const ir::Graph graph = passes::optimise(Reference("transformer").model.graph(Mode::Predict), {});
  int products = 0;
  for (const ir::Node& node : graph.nodes) {
    if (!graph.is_product(node)) continue;
    ++products;
    for (const ir::IndexId row : node.type.rows.list()) {
      EXPECT_FALSE(graph.indices[row].parent) << node.name;
    }
  }
  EXPECT_GT(products, 0);
}

TEST(Models, EachHasAReferenceAndChecksWithoutWarnings) {
  for (const auto& entry : std::filesystem::directory_iterator(kRoot / "models")) {
    if (entry.path().extension() != ".heed") continue;
    EXPECT_TRUE(exists(kFolder / entry.path().filename().replace_extension(".safetensors")))
        << entry.path();
    EXPECT_EQ(frontend::Model(frontend::read_source(entry.path()), {}).warnings(), "");
  }
}

}  // namespace
}  // namespace heed::test
