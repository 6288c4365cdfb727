// Holds every model on the GPU to the same model in PyTorch.
#include "runtime/interpreter.h"
#include "tests/cuda/gpu.h"
#include "tests/models/reference.h"

namespace heed::test {
namespace {

using frontend::Mode;

std::string case_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

using GpuTraining = testing::TestWithParam<std::string>;

TEST_P(GpuTraining, LossAndGradientsMatchPyTorch) {
  Reference reference(GetParam());
  reference.expected.erase("logits");
  const Compiled compiled =
      for_gpu(reference.model.graph(Mode::Run),
              {.gradients = true, .input_gradients = true, .precision = Precision::F32});
  EXPECT_TRUE(agree(run_twice(compiled, reference.inputs), reference.expected, 1e-4));
}

// With the model's dropout, whose draws must therefore be the interpreter's.
TEST_P(GpuTraining, EveryScanIsOneLaunchInBf16) {
  const Reference reference(GetParam());
  const Compiled compiled = for_gpu(reference.model.graph(Mode::Train), {.gradients = true}, true);
  for (const ir::Step& step : compiled->plan.run)
    EXPECT_EQ(launches(compiled).scans.contains(&step), !step.body.empty());
  EXPECT_TRUE(agree(run_twice(compiled, reference.inputs),
                    runtime::interpret(compiled->plan.graph, reference.inputs), 1e-2));
}

INSTANTIATE_TEST_SUITE_P(Models, GpuTraining, testing::ValuesIn(reference_names(false)), case_name);

using GpuPrediction = testing::TestWithParam<std::string>;

TEST_P(GpuPrediction, StepsGiveTheLogitsOfPyTorch) {
  Reference reference(GetParam());
  const frontend::Interface& interface = reference.model.interface();
  const Tensor target = reference.inputs.tensors.extract(interface.target).mapped();
  if (interface.task == frontend::Task::Generate)
    reference.inputs.tensors["previous"] = previous_of(target);
  const Compiled compiled =
      for_gpu(reference.model.graph(Mode::Predict), {.precision = Precision::F32});
  EXPECT_TRUE(agree(run_twice(compiled, reference.inputs),
                    {{"logits", reference.expected.at("logits")}}, 1e-4));
}

INSTANTIATE_TEST_SUITE_P(Models, GpuPrediction, testing::ValuesIn(reference_names(true)),
                         case_name);

}  // namespace
}  // namespace heed::test
