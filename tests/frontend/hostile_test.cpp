// Specs that are untidy, cut short, or built to take the compiler a long time.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/text.h"
#include "tests/frontend/specs.h"

namespace heed::test {
namespace {

using testing::HasSubstr;

std::string repeat(const std::string& piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

std::string replace(const std::string& text, char from, const std::string& to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string(1, c);
  return result;
}

std::vector<std::string> untidy(const std::string& clean) {
  return {"\xEF\xBB\xBF" + clean, replace(clean, '\n', "\r\n"), replace(clean, ' ', "\t"),
          clean.substr(0, clean.size() - 1)};
}

std::string transformer() {
  return frontend::read_source(HEED_SOURCE_DIR "/models/transformer.heed").text;
}

TEST(UntidyFiles, GiveTheCleanFilesGraph) {
  const auto graph = [](const std::string& text) {
    return ir::print(check(text).graph(frontend::Mode::Train));
  };
  for (const std::string& text : untidy(transformer())) {
    EXPECT_EQ(graph(text), graph(transformer()));
  }
}

TEST(UntidyFiles, GiveTheCleanFilesErrors) {
  for (const std::string clean :
       {"axis A = B + 1\nmodel M(x: [A]) {\n  loss += y\n}\n", "axis A\nconst b =\n"}) {
    ASSERT_THAT(complaints(clean), HasSubstr("error"));
    for (const std::string& text : untidy(clean)) EXPECT_EQ(complaints(text), complaints(clean));
  }
}

TEST(DamagedFiles, AreRefusedWhereverTheyAreCut) {
  const std::string text = transformer();
  for (std::size_t size = 0; size < text.size() - 1; size += 7) {
    EXPECT_THAT(complaints(text.substr(0, size)), HasSubstr(": error: ")) << size;
  }
}

TEST(Limits, OnNesting) {
  for (const std::string& body :
       {"return " + repeat("(", 100'000), "return " + repeat("-", 100'000) + "x",
        "return x" + repeat(" + x", 100'000), "return x" + repeat("[0]", 100'000),
        repeat("if 1 {", 100'000), repeat("if 0 {} else ", 50'000) + "{}"}) {
    EXPECT_THAT(complaints("fn f(x: []) {\n" + body + "\n}"),
                testing::AllOf(HasSubstr("error: this is nested more than 100 deep"),
                               HasSubstr("help: give its parts names")));
  }
}

TEST(Limits, OnNestingThroughCalls) {
  EXPECT_THAT(complaints("fn f() { return " + repeat("-", 90) + "g(1) }\nfn g(x) { return " +
                         repeat("-", 90) + "g(x) }"),
              HasSubstr("error: with its calls written out, this is nested more than 400 deep"));
}

TEST(Limits, OnALayerThatContainsItself) {
  EXPECT_THAT(complaints("layer L()() { a[i in 256] = L() }\nfn f() { l = L() }"),
              HasSubstr("error: calls are nested more than 32 deep"));
}

TEST(Limits, OnWork) {
  for (const std::string spec :
       {"fn g(n) { if n == 0 { return 1 }; return g(n - 1) + g(n - 1) }\nfn f() { return g(30) }",
        "layer A()() {}\nlayer B()() { a[i in 256] = A() }\nlayer C()() { b[i in 256] = B() }\n"
        "fn f() { c[i in 256] = C() }",
        "fn f(t: [3], i: [256, 16]) { for a in 256 { y = sum(b, c) t[i[b, c]] } }",
        "fn f() { for a in 256 { for b in 256 { for c in 256 { for d in 256 { } } } } }"}) {
    EXPECT_THAT(complaints(spec),
                HasSubstr("error: checking the spec takes more than 1000000 steps"));
  }
}

TEST(Limits, OnTheGraph) {
  EXPECT_THAT(complaints("fn f(x: [S]) { var y = x; for a in 256 { y[s] = y[s + 256]; y[s] = y[s + "
                         "255] }; return y }"),
              HasSubstr("error: the model has more than 100000 operations"));
}

TEST(Limits, OnIndices) {
  std::string inputs;
  for (int i = 0; i < 70; ++i) {
    inputs += "x" + std::to_string(i) + ": [S" + std::to_string(i) + "], ";
  }
  EXPECT_THAT(complaints("fn f(" + inputs + ") { return 1 }"),
              testing::AllOf(HasSubstr("spec.heed:1:"), HasSubstr("indices")));
}

TEST(Limits, OnLists) {
  for (const std::string& list : {"[" + repeat("1, ", 300) + "]", repeat("1, ", 300) + "1"}) {
    EXPECT_THAT(complaints("fn f() { return " + list + " }"),
                HasSubstr("error: a list has at most 256 elements"));
  }
}

TEST(Limits, LeaveRoomForADeepModel) {
  EXPECT_EQ(complaints(transformer(), {.overrides = {{"Depth", "100"}}}), "");
}

TEST(Limits, OnRepeatsOfOneError) {
  EXPECT_THAT(complaints("fn f() { for a in 256 { for b in 256 { for c in 256 { x = y } } } }"),
              testing::AllOf(HasSubstr("unknown name `y`"), testing::Not(HasSubstr("steps"))));
}

TEST(Limits, OnErrors) {
  EXPECT_THAT(complaints("fn f() {\n" + repeat("x = y\n", 1000) + "}"),
              testing::EndsWith("note: stopped after 20 errors\n"));
}

}  // namespace
}  // namespace heed::test
