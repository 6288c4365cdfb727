// Kernels that differ only in their operands share one copy of their code.
#include <gtest/gtest.h>
#include "backend/module.h"
#include "driver/compile.h"
#include "frontend/shipped.h"
#include "ir/text.h"
#include "tests/support/compare.h"
#include "tests/support/random_program.h"

namespace heed::test {
namespace {

// Without the kernel's name, and the names of its buffers' alias classes.
std::string code_of(const ir::Plan& plan, int kernel) {
  ir::Plan unnamed = plan;
  unnamed.kernels[kernel].name = "kernel";
  const std::string text =
      backend::generate(unnamed, backend::find_target(""), backend::Form::Llvm, {{kernel}, false});
  return text.substr(0, text.find("\n!0 = "));
}

ir::Plan transformer(const std::string& depth) {
  const frontend::Model model(
      frontend::find_spec("transformer"),
      {.overrides = {{"Depth", depth}, {"Embed", "16"}, {"Hidden", "32"}, {"Heads", "2"}}});
  return driver::make_plan(model.graph(frontend::Mode::Train), {.gradients = true});
}

// Returns how many kernels were compared.
int expect_shared_code_is_equal(const ir::Plan& plan) {
  int compared = 0;
  for (int kernel = 0; kernel < plan.kernels.size(); ++kernel) {
    const int like = plan.kernels[kernel].code;
    if (like == kernel) continue;
    EXPECT_EQ(code_of(plan, kernel), code_of(plan, like)) << plan.kernels[kernel].name;
    ++compared;
  }
  return compared;
}

TEST(SharedCode, IsWhatEachKernelWouldHaveHadToItself) {
  int compared = 0;
  for (const std::uint32_t seed : seeds(20)) {
    SCOPED_TRACE(seed);
    compared +=
        expect_shared_code_is_equal(driver::make_plan(random_program(seed), {.gradients = true}));
  }
  EXPECT_GT(compared, 20);
  EXPECT_GT(expect_shared_code_is_equal(transformer("1")), 50);
}

// Only the sum of every layer's gradient for the encoder's output grows.
TEST(SharedCode, DoesNotGrowWithAStackOfLayers) {
  const ir::Plan shallow = transformer("3");
  const ir::Plan deep = transformer("12");
  EXPECT_GT(deep.kernels.size(), 3 * shallow.kernels.size());
  EXPECT_LE(backend::distinct_kernels(deep).size(), backend::distinct_kernels(shallow).size() + 2);
}

TEST(SharedCode, IsFoundAgainInAPlansText) {
  const ir::Plan plan = transformer("2");
  EXPECT_EQ(backend::distinct_kernels(ir::parse_plan(ir::print(plan))),
            backend::distinct_kernels(plan));
}

}  // namespace

}  // namespace heed::test
