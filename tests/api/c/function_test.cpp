// Specs run on a C caller's arrays, and give values and gradients that can be worked out by hand.
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cmath>
#include <future>
#include <vector>

#include "tests/api/c/handles.h"
#include "tests/support/scratch.h"
#include "toolkit/data/io/safetensors.h"

namespace heed {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

constexpr const char* kSpec = R"(
axis Width = 2
layer Scaled()(x: [S, Width]) {
  param w: [Width] = 3
  watch total = sum(s) x[s]
  return w * total
}
)";

Floats values(const heed_tensor* tensor) {
  if (tensor == nullptr || tensor->type != HEED_F32) return {NAN};
  const auto* data = static_cast<const float*>(tensor->data);
  return {data, data + ir::element_count({tensor->shape, tensor->shape + tensor->rank})};
}

class CFunction : public test::Scratch {
 protected:
  void SetUp() override {
    Scratch::SetUp();
    ASSERT_EQ(failure(heed_compile_text(kSpec, Options{"fn=Scaled"}, function_.out())), "");
  }

  std::string refusal(const std::vector<heed_tensor>& tensors, const Options& options = {}) {
    return failure(heed_run(function_, tensors.data(), tensors.size(), options, results_.out()));
  }
  Floats result(const char* name) { return values(heed_results_find(results_, name)); }

  const Floats data_{1, 2, 3, 4, 5, 6, NAN, NAN};
  const std::int64_t shape_[3]{2, 2, 2};
  const heed_tensor x_{"x", HEED_F32, 2, shape_, data_.data()};
  Handle<heed_function, heed_function_free> function_;
  Handle<heed_results, heed_results_free> results_;
};

TEST_F(CFunction, GivesValuesAndGradientsThatOutliveIt) {
  ASSERT_EQ(refusal({x_}, {"grad", "watch=total"}), "");
  function_.out();
  EXPECT_THAT(result("result"), ElementsAre(12, 18));
  EXPECT_THAT(result("loss"), ElementsAre(30));
  EXPECT_THAT(result("watch.total"), ElementsAre(4, 6));
  EXPECT_THAT(result("grad.w"), ElementsAre(4, 6));
  EXPECT_THAT(result("grad.x"), ElementsAre(3, 3, 3, 3));
  EXPECT_STREQ(heed_results_at(results_, 4)->name, "watch.total");
  EXPECT_EQ(heed_results_at(results_, 5), nullptr);
  EXPECT_EQ(heed_results_find(results_, "other"), nullptr);
}

TEST_F(CFunction, TakesAPaddedBatch) {
  const std::int64_t lengths[]{2, 1};
  ASSERT_EQ(refusal({{"x", HEED_F32, 3, shape_, data_.data()},
                     {"x.length", HEED_I64, 1, shape_, lengths}},
                    {"grad"}),
            "");
  EXPECT_THAT(result("result"), ElementsAre(12, 18, 15, 18));
  EXPECT_THAT(result("grad.x"), ElementsAre(3, 3, 3, 3, 3, 3, 0, 0));
}

TEST_F(CFunction, TakesParametersAndTheGradientsOfOutputs) {
  const double w[]{1, -1};
  const float seed[]{10, 100};
  ASSERT_EQ(refusal({x_, {"w", HEED_F64, 1, shape_, w}, {"grad.result", HEED_F32, 1, shape_, seed}},
                    {"grad"}),
            "");
  EXPECT_THAT(result("result"), ElementsAre(4, -6));
  EXPECT_THAT(result("grad.w"), ElementsAre(40, 600));
  EXPECT_THAT(result("grad.x"), ElementsAre(10, -100, 10, -100));
  ASSERT_EQ(refusal({x_, {"w", HEED_F64, 1, shape_, w}}), "");
  ASSERT_EQ(refusal({x_}), "");
  EXPECT_THAT(result("result"), ElementsAre(12, 18));
}

TEST_F(CFunction, SizesFollowSettingsAndWeights) {
  ASSERT_EQ(failure(heed_compile_text(kSpec, Options{"fn=Scaled", "set=Width=3"}, function_.out())),
            "");
  EXPECT_THAT(values(heed_function_parameter(function_, 0)), ElementsAre(3, 3, 3));
  EXPECT_EQ(heed_function_parameter(function_, 1), nullptr);

  io::write_safetensors(path("w"), {{{"w", runtime::make_tensor({4}, {1, 2, 3, 4})}}});
  const std::string weights = "weights=" + path("w");
  ASSERT_EQ(failure(heed_compile(write("scaled.heed", kSpec).c_str(),
                                 Options{"fn=Scaled", weights.c_str()}, function_.out())),
            "");
  EXPECT_THAT(values(heed_function_parameter(function_, 0)), ElementsAre(1, 2, 3, 4));
}

TEST_F(CFunction, RunsAShippedModelOnIds) {
  ASSERT_EQ(failure(heed_compile(
                "classifier", Options{"set=Embed=4", "set=Hidden=4", "set=Word=9", "set=Class=1"},
                function_.out())),
            "");
  EXPECT_EQ(heed_function_warnings(function_), nullptr);
  const std::int32_t words[]{5, 8};
  const std::int32_t label = 0;
  ASSERT_EQ(
      refusal({{"text", HEED_I32, 1, shape_, words}, {"label", HEED_I32, 0, nullptr, &label}}), "");
  EXPECT_THAT(result("loss"), ElementsAre(0));  // The one class is certain.
}

TEST_F(CFunction, ServesSeveralThreads) {
  const auto call = [this](float scale) {
    const float w[]{scale, scale};
    const heed_tensor tensors[]{x_, {"w", HEED_F32, 1, shape_, w}};
    for (int round = 0; round < 50; ++round) {
      Handle<heed_results, heed_results_free> results;
      ASSERT_EQ(failure(heed_run(function_, tensors, 2, nullptr, results.out())), "");
      EXPECT_THAT(values(heed_results_find(results, "result")), ElementsAre(4 * scale, 6 * scale));
    }
  };
  auto other = std::async(std::launch::async, call, 2.0F);
  call(5);
  other.get();
}

TEST_F(CFunction, NamesWhatIsWrongWithACall) {
  const std::int64_t negative[]{-1, 2};
  EXPECT_THAT(refusal({}), HasSubstr("`x`"));
  EXPECT_THAT(refusal({x_, x_}), HasSubstr("`x` is given twice"));
  EXPECT_THAT(refusal({x_, {"y", HEED_F32, 0, nullptr, data_.data()}}), HasSubstr("takes no `y`"));
  EXPECT_THAT(refusal({{"x", HEED_F32, 2, negative, data_.data()}}), HasSubstr("[-1, 2]"));
  EXPECT_THAT(refusal({{"x", HEED_F32, 2, shape_, nullptr}}), HasSubstr("data of `x` is NULL"));
  EXPECT_THAT(refusal({{"x", HEED_F32, 2, nullptr, data_.data()}}),
              HasSubstr("shape of `x` is NULL"));
  EXPECT_THAT(refusal({{}}), HasSubstr("name of `tensors[0]` is NULL"));
  EXPECT_THAT(refusal({x_}, {"watch=other"}), HasSubstr("no output `watch.other`"));
  const heed_tensor misnamed{"grad.other", HEED_F32, 1, shape_, data_.data()};
  EXPECT_THAT(refusal({x_, misnamed}), HasSubstr("needs the option `grad`"));
  EXPECT_THAT(refusal({x_, misnamed}, {"grad"}), HasSubstr("no output `other`"));
  EXPECT_THAT(failure(heed_run(nullptr, &x_, 1, nullptr, results_.out())),
              HasSubstr("`function` is NULL"));
  EXPECT_EQ(refusal({x_}), "");
}

TEST_F(CFunction, DiagnosticsAreErrors) {
  EXPECT_THAT(failure(heed_compile_text("axis = 3", nullptr, function_.out())),
              HasSubstr("<text>:1:6: error"));
  EXPECT_THAT(failure(heed_compile("no_such_model", nullptr, function_.out())),
              HasSubstr("no_such_model"));
  EXPECT_THAT(failure(heed_compile(nullptr, nullptr, function_.out())), HasSubstr("is NULL"));
  EXPECT_THAT(failure(heed_compile_text(kSpec, nullptr, nullptr)), HasSubstr("is NULL"));
}

TEST_F(CFunction, AChildCanCallWhatAnotherThreadWasCalling) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer loses track of threads at a fork";
#endif
  const Floats x(200000, 1);
  const std::array<std::int64_t, 2> shape{100000, 2};
  const heed_tensor input{"x", HEED_F32, 2, shape.data(), x.data()};
  const auto call = [&] {
    heed_results* results = nullptr;
    const bool right = heed_run(function_, &input, 1, nullptr, &results) == nullptr &&
                       values(heed_results_find(results, "result"))[0] == 300000;
    heed_results_free(results);
    return right;
  };
  std::atomic<bool> stop = !call();
  const auto busy = std::async(std::launch::async, [&] {
    while (!stop) call();
  });
  for (int i = 0; i < 10; ++i) {
    EXPECT_EXIT((alarm(30), _exit(call() ? 0 : 1)), testing::ExitedWithCode(0), "");
  }
  stop = true;
  busy.wait();
}

}  // namespace
}  // namespace heed
