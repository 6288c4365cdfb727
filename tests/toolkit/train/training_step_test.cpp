// The training step, held to the interpreter's gradients.
#include "toolkit/train/training_step.h"
#include <gmock/gmock.h>
#include <cmath>
#include "driver/function.h"
#include "tests/support/compare.h"
#include "tests/support/small_model.h"

namespace heed::toolkit {
namespace {

using testing::HasSubstr;

class Stepping : public testing::Test {
 protected:
  TrainingStep& start() {
    step_.emplace(small_.spec, small_.model, options_, engine_, alone_);
    step_->weights().load(initial_);
    if (step_->average() != nullptr) step_->average()->load(initial_);
    step_->publish();
    step_->use(std::make_unique<TrainingProgram>(small_.model, options_, engine_));
    return *step_;
  }

  runtime::Inputs batch(std::size_t first, std::size_t count) const {
    return pad(small_.fields, std::span(examples_).subspan(first, count));
  }

  // The initial weights, moved by `rate` times the gradient of the mean loss of all the examples.
  runtime::Tensors descended(double rate) {
    driver::Call call{batch(0, 3).tensors, std::make_shared<runtime::WeightStore>(initial_)};
    call.inputs.insert({{"src.length", runtime::make_tensor({3}, {3, 2, 4})},
                        {"tgt.length", runtime::make_tensor({3}, {2, 5, 1})}});
    driver::Function function(small_.model, engine_);
    const runtime::Tensors gradients =
        function.interpret({.differentiated = function.differentiable()}, call);
    runtime::Tensors moved;
    for (const auto& [name, weight] : initial_) {
      const std::span<double> values = (moved[name] = clone(weight, runtime::DType::F64)).doubles();
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] -= rate * gradients.at("grad." + name).doubles()[i] / 8;
    }
    return moved;
  }

  test::SmallModel small_;
  runtime::Tensors initial_ = small_.weights(1);
  std::vector<Example> examples_{
      {{4, 5, 3}, {6, 3}}, {{8, 3}, {4, 4, 7, 5, 3}}, {{7, 7, 4, 3}, {3}}};
  TrainOptions options_{.optimiser = {.kind = OptimiserOptions::Kind::Sgd, .clip = 0}};
  driver::Engine engine_{{.precision = Precision::F32}};
  Cluster alone_;
  std::optional<TrainingStep> step_;
};

TEST_F(Stepping, AccumulatedBatchesCountByTheirTokens) {
  options_.accumulate = 2;
  for (const bool flushed : {false, true}) {
    TrainingStep& step = start();
    step.accumulate(batch(0, 2));
    if (flushed) step.accumulate(batch(2, 1));
    const StepResult result =
        step.update(flushed ? std::nullopt : std::optional(batch(2, 1)), 0.5, 1);
    EXPECT_EQ(result.sum.tokens, 8);
    EXPECT_TRUE(test::agree(step.model()->parameters(), descended(0.5), 1e-5));
  }
}

TEST_F(Stepping, TheAverageFollowsPartOfTheWay) {
  options_.average = 0.1;
  TrainingStep& step = start();
  step.update(batch(0, 3), 0.5, 1);
  EXPECT_TRUE(test::agree(step.model()->parameters(), descended(0.5 * 0.9), 1e-5));
}

TEST_F(Stepping, AFrozenParameterIsHeldOnceAndNeverMoves) {
  options_ = {.accumulate = 2, .average = 0.9, .freeze = {"src_embed"}};
  TrainingStep& step = start();
  EXPECT_TRUE(step.update(batch(0, 3), 0.5, 1).applied);
  Blocks blocks = step.state();
  blocks["accumulated"] = step.accumulated();
  ASSERT_EQ(blocks.size(), 5);
  for (const auto& [name, block] : blocks)
    EXPECT_EQ(block->tensors().contains("src_embed.weight"), name == "weights") << name;
  EXPECT_EQ(to_doubles(step.model()->parameters().at("src_embed.weight")),
            to_doubles(initial_.at("src_embed.weight")));
}

TEST_F(Stepping, AStepThatIsNotFiniteChangesNothingAndNamesItsCause) {
  initial_.at("src_embed.weight").at(8).floats()[0] = NAN;
  TrainingStep& step = start();
  const StepResult result = step.update(batch(0, 3), 0.5, 1);
  EXPECT_FALSE(result.applied);
  EXPECT_TRUE(test::agree(step.model()->parameters(),
                          {{"tgt_embed.weight", initial_.at("tgt_embed.weight")}}, 0));
  EXPECT_THAT(step.explain(result), HasSubstr("the parameter `src_embed.weight` is NaN"));
  EXPECT_TRUE(step.update(batch(0, 1), 0.5, 1).applied);
}

}  // namespace

}  // namespace heed::toolkit
