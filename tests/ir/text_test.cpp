// The graph parser and verifier name what is wrong.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/error.h"
#include "ir/text.h"

namespace heed::ir {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(GraphText, RefusesInvalidGraphs) {
  const std::string head = R"(length "S"
index s in "S"
%x = input "x" : f32<s>[4]
)";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"%y = tanh %z : f32", "line 4: %z is not defined"},
      {"%x = iota : f32[4]", "line 4: %x is defined twice"},
      {"%y = frobnicate %x : f32", "there is no operator `frobnicate`"},
      {"%y = tanh %x : f32<t>[4]", "there is no index `t`"},
      {"%y = tanh %x : f32[4]", "%y: its type is wrong"},
      {"%y = tanh %y : f32<s>[4]", "%y: an operand is not defined"},
      {"%y = slice %x axis 0 from 3 : f32<s>[2]", "a slice is out of range"},
      {R"(%y = dot %x, %x "i,j->k" : f32<s>[4])", "a label is unbound"},
      {"%y = carry %x, %y along s : f32<s>[4]", "an initial value depends on the step"},
      {"%y = iota : f32[99999999,99999999]", "the shape is out of range"},
      {"scan <s> {\n%y = tanh %x : f32<s>[4]", "expected `}`"},
      {"scan <s> {\n%y = tanh %x : f32<s>[4]\n%z = softmax %y along s : f32<s>[4]\n}",
       "%z: it reads a step of its scan that has not run"},
      {"%i = iota : f32[4]\nreverse_scan <s> {\n%h = carry %i, %y along s : f32<s>[4]\n%y = tanh "
       "%h : f32<s>[4]\n}",
       "%h: a recurrence is outside its scan"},
  };
  for (const auto& [body, message] : cases) {
    const std::string text = head + body;
    EXPECT_THAT([&] { parse_graph(text); }, ThrowsMessage<UserError>(HasSubstr(message)));
  }
}

TEST(GraphText, KeepsAwkwardNamesAndNumbers) {
  const Graph graph = parse_graph(R"(
    %größe = parameter "a \"b\" \\ c" frozen : f32
    %k = constant -inf : f32
    %third = constant 0.3333333333333333 : f32)");
  const Graph again = parse_graph(print(graph));
  EXPECT_EQ(again[0].name, "größe");
  EXPECT_EQ(again[0].op, Op(op::Parameter{R"(a "b" \ c)", true}));
  EXPECT_EQ(again.constant(1), -std::numeric_limits<double>::infinity());
  EXPECT_EQ(again.constant(2), 1.0 / 3);
}

}  // namespace
}  // namespace heed::ir
