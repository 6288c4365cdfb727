// Generating ids, held to the log-probabilities that the interpreter gives for whole outputs.
#include <gtest/gtest.h>
#include <cmath>
#include "driver/function.h"
#include "tests/support/small_model.h"
#include "toolkit/decode/jit_model.h"

namespace heed::toolkit {
namespace {

class Generating : public testing::Test {
 protected:
  Generator generator(const std::vector<std::uint64_t>& seeds) {
    std::vector<Generator::Model> models;
    models.reserve(seeds.size());
    for (const std::uint64_t seed : seeds)
      models.push_back(jit_model(small_.model,
                                 std::make_shared<runtime::WeightStore>(small_.weights(seed)),
                                 {5, 0}, engine_));
    return {models, 2};
  }

  static std::vector<Prompt> prompts(std::size_t models) {
    std::vector<Prompt> all;
    for (const text::Ids& source : {text::Ids{4, 5, 6, 3}, {8, 3}, {7, 7, 4, 5, 6, 3}})
      all.push_back({std::vector(models, Example{source, {}}), std::ssize(source)});
    return all;
  }

  // Of each token of the output and of its end mark.
  std::vector<double> probabilities(std::uint64_t seed, const Prompt& prompt, text::Ids output) {
    output.push_back(text::kEnd);
    const driver::Call call{
        pad(small_.fields, std::vector<Example>{Example{prompt.examples[0][0], output}}).tensors,
        std::make_shared<runtime::WeightStore>(small_.weights(seed))};
    const runtime::Tensor logits = driver::Function(small_.model, engine_)
                                       .interpret({.outputs = {"logits"}}, call)
                                       .at("logits")
                                       .at(0);
    std::vector<double> each;
    for (std::int64_t t = 0; t < output.size(); ++t) {
      double total = 0;
      for (const double logit : logits.at(t).doubles()) total += std::exp(logit);
      each.push_back(std::exp(logits.at(t).doubles()[output[t]]) / total);
    }
    return each;
  }

  test::SmallModel small_;
  driver::Engine engine_{{.precision = Precision::F32}};
};

TEST_F(Generating, EachBeamOfAnEnsembleHasTheProbabilityOfItsOwnHistory) {
  const std::vector<Prompt> asked = prompts(2);
  const std::vector<Generated> results =
      generator({1, 2}).generate(asked, {.search = {.beam = 4, .n_best = 4, .min_length = 3}});
  for (std::size_t i = 0; i < asked.size(); ++i) {
    ASSERT_EQ(results[i].candidates.size(), 4);
    for (const Candidate& candidate : results[i].candidates) {
      const std::vector<double> first = probabilities(1, asked[i], candidate.ids);
      const std::vector<double> second = probabilities(2, asked[i], candidate.ids);
      double wanted = 0;
      for (std::size_t t = 0; t < first.size(); ++t) wanted += std::log((first[t] + second[t]) / 2);
      EXPECT_NEAR(candidate.log_probability, wanted, 1e-4);
    }
  }
}

TEST_F(Generating, APromptsResultDependsOnNoOther) {
  Generator one = generator({1});
  std::vector<Prompt> asked = prompts(1);
  asked[1].prefix = {6, 6};
  const PredictOptions options{.search = {.beam = 3}};
  const std::vector<Generated> together = one.generate(asked, options);
  EXPECT_EQ(
      text::Ids(together[1].candidates[0].ids.begin(), together[1].candidates[0].ids.begin() + 2),
      asked[1].prefix);
  for (std::size_t i = 0; i < asked.size(); ++i) {
    const Candidate alone = one.generate(std::span(asked).subspan(i, 1), options)[0].candidates[0];
    EXPECT_EQ(alone.ids, together[i].candidates[0].ids);
    EXPECT_EQ(alone.score, together[i].candidates[0].score);
  }
}

TEST_F(Generating, FollowsItsWeights) {
  const auto store = std::make_shared<runtime::WeightStore>(small_.weights(1));
  Generator changing({jit_model(small_.model, store, {5, 0}, engine_)}, 1);
  const double before = changing.generate(prompts(1), {})[0].candidates[0].score;
  store->replace(small_.weights(2));
  const double after = changing.generate(prompts(1), {})[0].candidates[0].score;
  EXPECT_NE(after, before);
  EXPECT_EQ(after, generator({2}).generate(prompts(1), {})[0].candidates[0].score);
}

}  // namespace

}  // namespace heed::toolkit
