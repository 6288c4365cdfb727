// A spec as a function of the caller's arrays, held to values that are worked out here.
#include "driver/function.h"
#include <gmock/gmock.h>
#include <cmath>
#include "driver/parameters.h"
#include "tests/support/compare.h"

namespace heed::driver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kSpec = R"(
vocab Word = 6
fn f(x: [S, 2], word: [S] of Word) {
  map = Linear(2, 2, bias = false)
  y[s] = map(x[s])
  return y
})";

class Calling : public testing::Test {
 protected:
  static runtime::Tensor floats(const ir::Shape& shape, const std::vector<double>& values) {
    return clone(runtime::make_tensor(shape, values), runtime::DType::F32);
  }
  static runtime::Tensors weights(double scale) {
    return {{"map.weight", floats({2, 2}, {scale, 0, scale, scale})}};
  }

  // The lengths are 2 and 1, and the arrays are padded beyond both.
  Call call_{.inputs = {{"x", floats({2, 3, 2}, {1, 2, 3, 4, NAN, NAN, 5, 6, NAN, NAN, NAN, NAN})},
                        {"x.length", runtime::make_tensor({2}, {2, 1})},
                        {"word", runtime::make_tensor({2, 3}, {4, 5, 0, 4, 0, 99})}},
             .weights = std::make_shared<runtime::WeightStore>(weights(1))};
  Engine engine_{{.precision = Precision::F32}};
  Function function_{{{"f.heed", kSpec}, {.function = "f"}}, engine_};
};

TEST_F(Calling, CompiledCodeAndTheInterpreterPadAlike) {
  const Request request{.differentiated = function_.differentiable()};
  const runtime::Tensors outputs = function_.call(request, call_).outputs;
  EXPECT_THAT(outputs.at("result").floats(), ElementsAre(1, 3, 3, 7, 0, 0, 5, 11, 0, 0, 0, 0));
  EXPECT_THAT(outputs.at("grad.x").floats(), ElementsAre(2, 1, 2, 1, 0, 0, 2, 1, 0, 0, 0, 0));
  EXPECT_THAT(outputs.at("grad.map.weight").floats(), ElementsAre(9, 12, 9, 12));
  const runtime::Tensors interpreted = function_.interpret(request, call_);
  EXPECT_EQ(interpreted.size(), outputs.size());
  EXPECT_TRUE(test::agree(interpreted, outputs, 0));
}

TEST_F(Calling, OneExampleHasNoBatchAxis) {
  call_.inputs = {{"x", floats({1, 2}, {1, 2})}, {"word", runtime::make_tensor({1}, {4})}};
  EXPECT_THAT(function_.call({}, call_).outputs.at("result").shape, ElementsAre(1, 2));
  EXPECT_THAT(function_.interpret({}, call_).at("result").shape, ElementsAre(1, 2));
}

TEST_F(Calling, BothRefuseIdsThatLookPadded) {
  call_.inputs = {{"x", floats({2, 2}, {1, 2, 3, 4})}, {"word", runtime::make_tensor({2}, {4, 0})}};
  const auto refused = ThrowsMessage<UserError>(HasSubstr("ends in the padding id"));
  EXPECT_THAT([&] { function_.call({}, call_); }, refused);
  EXPECT_THAT([&] { function_.interpret({}, call_); }, refused);
}

TEST_F(Calling, LentParametersStandInForOneCall) {
  const auto loss = [&] { return function_.call({}, call_).outputs.at("loss").floats()[0]; };
  call_.parameters = weights(2);
  EXPECT_EQ(loss(), 60);
  call_.parameters.at("map.weight").floats()[0] = 0;
  EXPECT_EQ(loss(), 42);
  call_.parameters.clear();
  EXPECT_EQ(loss(), 30);
}

TEST_F(Calling, EachBackwardPassHasItsOwnCallsParameters) {
  const Request request{.outputs = {"result"}, .differentiated = {"x"}, .deferred = true};
  call_.parameters = weights(2);
  const Result first = function_.call(request, call_);
  call_.parameters = weights(3);
  const Result second = function_.call(request, call_);
  const runtime::Tensors ones{{"result", floats({2, 3, 2}, std::vector<double>(12, 1))}};
  // The last goes through a tape that has been used up.
  for (const auto& [result, slope] : {std::pair{&first, 4}, {&second, 6}, {&first, 4}})
    EXPECT_EQ(function_.backward(*result->tape, ones).at("grad.x").floats()[0], slope);
}

}  // namespace

}  // namespace heed::driver
