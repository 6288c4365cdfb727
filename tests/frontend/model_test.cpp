// What a checked model offers: its interface, its settings, its graphs and its files.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "tests/frontend/engines.h"
#include "tests/frontend/specs.h"
#include "toolkit/data/io/files.h"

namespace heed::test {
namespace {

using frontend::Initialiser;
using frontend::Mode;
using frontend::Model;
using frontend::Parameter;
using frontend::Settings;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;
using Shapes = std::map<std::string, ir::Shape>;

std::string shipped(const std::string& name) {
  return frontend::read_source(HEED_SOURCE_DIR "/models/" + name + ".heed").text;
}

Shapes shapes(const Model& model) {
  Shapes all;
  for (const Parameter& parameter : model.interface().parameters) {
    all[parameter.name] = parameter.shape;
  }
  return all;
}

template <class Op>
std::int64_t count(const ir::Graph& graph) {
  return std::ranges::count_if(graph.nodes, [](const ir::Node& node) { return node.is<Op>(); });
}

std::vector<std::string> outputs(const ir::Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.outputs.size());
  for (const ir::Output& output : graph.outputs) names.push_back(output.port.text());
  return names;
}

TEST(Parameters, AreNamedByPathAndSharedByUse) {
  const Model model = check(R"(
    layer Twice(inner)(x) { return inner(inner(x)) }
    fn f(x: [2]) {
      shared = Linear(2, 2, bias = false)
      twice = Twice(shared)
      blocks[l in 2] = Linear(2, l + 1, bias = false)
      return twice(x) + shared.weight @ x, blocks[0](x), blocks[1](x)
    })");
  EXPECT_EQ(shapes(model), (Shapes{{"shared.weight", {2, 2}},
                                   {"blocks.0.weight", {1, 2}},
                                   {"blocks.1.weight", {2, 2}}}));
  EXPECT_THAT(outputs(model.graph(Mode::Run)),
              ElementsAre("result.0", "result.1", "result.2", "loss"));
}

TEST(Parameters, OfALayerThatIsTheEntryHaveNoPrefix) {
  const Model model = check("layer Scale(N = 2)(x: [N]) { param gain: [N] = 1; return gain * x }",
                            {.function = "Scale"});
  EXPECT_EQ(shapes(model), (Shapes{{"gain", {2}}}));
}

TEST(Parameters, AreFrozenThroughoutAFrozenLayer) {
  const Model model =
      check("fn f(x: [S, 2]) { frozen a = Pooling(2, 2); param b: [] = 1; return b * a(x) }");
  for (const Parameter& parameter : model.interface().parameters) {
    EXPECT_EQ(parameter.frozen, parameter.name != "b") << parameter.name;
  }
}

TEST(Parameters, HaveTheUsualInitialisers) {
  using Kind = Initialiser::Kind;
  const std::map<std::string, Initialiser> cases = {
      {"-0.5", {Kind::Constant, -0.5}},
      {"normal(2, mean = 1)", {Kind::Normal, 1, 2}},
      {"uniform(-1, 3)", {Kind::Uniform, -1, 3}},
      {"xavier_uniform()", {Kind::Uniform, -0.5, 0.5}},
      {"xavier_normal(3)", {Kind::Normal, 0, 3 * std::sqrt(2.0 / 24)}},
      {"kaiming_uniform()", {Kind::Uniform, -std::sqrt(0.75), std::sqrt(0.75)}},
      {"kaiming_normal()", {Kind::Normal, 0, 0.5}}};
  for (const auto& [text, wanted] : cases) {
    const Initialiser got = check("fn f() { param w: [16, 8] = " + text + "; return w }")
                                .interface()
                                .parameters[0]
                                .initialiser;
    EXPECT_EQ(got.kind, wanted.kind) << text;
    EXPECT_DOUBLE_EQ(got.first, wanted.first) << text;
    EXPECT_DOUBLE_EQ(got.second, wanted.second) << text;
  }
}

TEST(Settings, ReachWhatIsDerivedFromThem) {
  const Model model = check(
      "axis A = 2, B = 3 * A\nvocab V\nconst on = true, k = 1 / B\nfn f() { return k }",
      {.overrides = {{"A", "4"}, {"on", "false"}, {"V", "5"}}, .vocabulary_sizes = {{"V", 9}}});
  EXPECT_THAT(model.interface().axes, ElementsAre(Pair("A", 4), Pair("B", 12), Pair("V", 9)));
  EXPECT_THAT(model.interface().constants, ElementsAre(Pair("k", 1.0 / 12), Pair("on", 0)));
}

TEST(Settings, AreRefusedWithTheReason) {
  const auto set = [](const std::string& name, const std::string& value) {
    return complaints(shipped("plain_lstm"), {.overrides = {{name, value}}});
  };
  EXPECT_EQ(set("hiden", "8"),
            "--set hiden=8: the spec has no axis or constant `hiden`; did you mean `Hidden`?");
  EXPECT_EQ(set("x", "8"),
            "--set x=8: the spec has no axis or constant `x`; it has Embed, Hidden, Source, "
            "Target, drop");
  EXPECT_EQ(set("drop", "nan"), "--set drop=nan: the value must be a number, `true` or `false`");
  EXPECT_EQ(set("Hidden", "2.5"), "--set Hidden=2.5: an axis has a whole size, from 1 to 16777216");
}

TEST(Weights, DecideAxesAndDepths) {
  const Settings sizes{.overrides = {{"Embed", "9"},
                                     {"Hidden", "5"},
                                     {"Heads", "3"},
                                     {"Depth", "4"},
                                     {"Source", "7"},
                                     {"Target", "6"}}};
  const Model original = check(shipped("transformer"), sizes);
  // No shape shows the heads, and the declared width does not even divide by them.
  const Model fitted = check(shipped("transformer"),
                             {.overrides = {{"Heads", "3"}}, .weight_shapes = shapes(original)});
  EXPECT_EQ(fitted.interface().axes, original.interface().axes);
}

TEST(Weights, DecideAxesThatAppearOnlyInSumsAndProducts) {
  const Model model = check(
      "axis A = 1, B = 1, Heads = 2, Key = 1\n"
      "fn f() { param u: [A + B, 3 * A, Heads * Key] = 0; return u }",
      {.weight_shapes = Shapes{{"u", {9, 12, 10}}}});
  EXPECT_THAT(model.interface().axes,
              ElementsAre(Pair("A", 4), Pair("B", 5), Pair("Heads", 2), Pair("Key", 5)));
}

TEST(Weights, MustBeThereAndFit) {
  const auto given = [](const Shapes& weights) {
    return complaints("axis A = 2\nmodel M(x: [A]) { out = Linear(A, A); loss += sum(out(x)) }",
                      {.weight_shapes = weights});
  };
  EXPECT_THAT(given({{"out.weight", {3, 3}}, {"out.bais", {3}}}),
              testing::AllOf(StartsWith("spec.heed:2:25: error: the weights have no `out.bias`\n"),
                             HasSubstr("help: did you mean `out.bais`?")));
  EXPECT_THAT(
      given({{"out.weight", {3, 4}}, {"out.bias", {3}}}),
      StartsWith(
          "spec.heed:2:25: error: `out.weight` is [A, A] = [3, 3], but the weights have [3, 4]\n"));
  EXPECT_THAT(given({{"out.weight", {3, 3}}, {"out.bias", {3}}, {"extra", {}}}),
              StartsWith("spec.heed:1:1: warning: the weights hold 1 tensor that the model does "
                         "not use, such as `extra`\n"));
}

TEST(Modes, HaveTheirOutputsAndEveryParameter) {
  const Model model = check(shipped("concat_lstm"));
  EXPECT_THAT(outputs(model.graph(Mode::Train)), ElementsAre("loss", "cross_entropy"));
  EXPECT_THAT(outputs(model.graph(Mode::Score)), ElementsAre("logits", "loss", "cross_entropy"));
  EXPECT_THAT(outputs(model.graph(Mode::Predict)), ElementsAre("best", "logits"));
  for (const auto& [mode, draws] :
       {std::pair{Mode::Train, 4}, {Mode::Run, 1}, {Mode::Score, 0}, {Mode::Predict, 0}}) {
    const ir::Graph graph = model.graph(mode);
    EXPECT_EQ(count<ir::op::Random>(graph), draws);
    EXPECT_EQ(count<ir::op::Parameter>(graph), model.interface().parameters.size());
    EXPECT_EQ(count<ir::op::Rename>(graph), 0);
    EXPECT_EQ(graph.stepped.has_value(), mode == Mode::Predict);
  }
}

TEST(Indices, AreNotCopiedForAWindow) {
  const Model model = check("fn f(x: [S]) { y[s, k in 3] = x[s + k - 1]; return y }");
  EXPECT_EQ(count<ir::op::Rename>(model.graph(Mode::Run)), 0);
}

// After token p the model prefers p + 1, so a free step is told from a forced one by `previous`.
constexpr const char* kCounter = R"(
  vocab Word = 64
  const rate = 1
  model M(text: [T] of Word) {
    generate text from previous forcing rate smoothing 0.25 {
      watch seen = position(previous)
      logits[w in Word] = w == seen + 1
      emit logits
      loss += 100
    }
  })";

runtime::Tensors run_counter(const std::string& rate, Mode mode, std::int32_t steps) {
  const runtime::Inputs zeros{{2, {{steps, steps}}},
                              {{"text", runtime::zeros(runtime::DType::I32, {2, steps})}}};
  return run(Engine::Interpreter,
             check(kCounter, {.overrides = {{"rate", rate}}}).graph(mode, {"seen"}), zeros);
}

TEST(Forcing, ChoosesBetweenTheReferenceAndTheArgmax) {
  const auto seen = [](const char* rate, Mode mode) {
    return to_doubles(run_counter(rate, mode, 3).at("watch.seen"));
  };
  EXPECT_THAT(seen("1", Mode::Run), ElementsAre(2, 0, 0, 2, 0, 0));
  EXPECT_THAT(seen("0", Mode::Run), ElementsAre(2, 3, 4, 2, 3, 4));
  EXPECT_THAT(seen("0", Mode::Score), ElementsAre(2, 0, 0, 2, 0, 0));
}

TEST(Forcing, TossesOneCoinAStepForTheWholeBatch) {
  constexpr int kSteps = 400;
  const std::vector<double> seen =
      to_doubles(run_counter("0.75", Mode::Train, kSteps).at("watch.seen"));
  const std::vector first(seen.begin(), seen.begin() + kSteps);
  EXPECT_EQ(first, std::vector(seen.begin() + kSteps, seen.end()));
  EXPECT_NEAR(std::ranges::count(first, 0), 0.75 * kSteps, 35);  // Four standard deviations.
}

TEST(Loss, HasSmoothingAndAddedTermsThatCrossEntropyLacks) {
  const runtime::Tensors got = run_counter("1", Mode::Score, 1);
  const double plain = std::log(63 + std::exp(1));
  EXPECT_NEAR(got.at("cross_entropy").doubles()[0], 2 * plain, 1e-9);
  EXPECT_NEAR(got.at("loss").doubles()[0], 2 * (plain - 0.25 / 64 + 100), 1e-9);
}

TEST(Watches, AreListedAndCostNothingUnasked) {
  const Model model = check(shipped("language_model"), {.overrides = {{"Depth", "1"}}});
  ASSERT_EQ(model.interface().watches.size(), 1);
  EXPECT_EQ(model.interface().watches[0].name, "blocks.0.attention.weight");
  EXPECT_THAT(model.interface().watches[0].axes, ElementsAre("T", "past T", "Heads"));
  EXPECT_THAT(outputs(model.graph(Mode::Run)), ElementsAre("loss", "cross_entropy"));
  EXPECT_THAT([&] { model.graph(Mode::Run, {"weight"}); },
              testing::ThrowsMessage<UserError>(
                  "the spec watches no `weight`; it watches blocks.0.attention.weight"));
}

TEST(Watches, OfALayerThatIsCalledAgainAreNumbered) {
  const Model model = check("fn f(x: [S, 2]) { a = Dot(2); return a(a(x[0], x), x) }");
  const auto named = [](const char* name) { return testing::Field(&frontend::Watch::name, name); };
  EXPECT_THAT(model.interface().watches, ElementsAre(named("a.weight"), named("a.weight#2")));
}

class Files : public testing::Test {
 protected:
  Files() { create_directories(folder_ / "parts"); }
  ~Files() override { remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) {
    io::write_file(folder_ / name, text);
    return folder_ / name;
  }
  Model load(const std::string& text) {
    return {frontend::read_source(write("spec.heed", text)), {}};
  }
  static auto refuses(const std::string& words) {
    return testing::ThrowsMessage<UserError>(HasSubstr(words));
  }

  std::filesystem::path folder_ = testing::TempDir() + "heed_frontend_" + std::to_string(getpid());
};

TEST_F(Files, AreImportedOnceAndRelativeToTheirImporter) {
  write("sizes.heed", "axis Width = 3\nmodel Other(x: []) { loss += x }");
  write("parts/norm.heed", "import \"../sizes.heed\"\nfn energy(x: [Width]) { return x @ x }");
  const Model model = load(
      "import \"parts/norm.heed\"\nimport \"sizes.heed\"\nmodel M(x: [Width]) { loss += energy(x) "
      "}");
  EXPECT_EQ(model.interface().name, "M");
  using testing::Field;
  constexpr auto kPath = &frontend::SourceFile::path;
  EXPECT_THAT(model.sources(),
              ElementsAre(Field(kPath, "spec.heed"), Field(kPath, "parts/norm.heed"),
                          Field(kPath, "sizes.heed")));
}

TEST_F(Files, CannotImportEachOther) {
  write("a.heed", "import \"b.heed\"");
  write("b.heed", "import \"a.heed\"");
  EXPECT_THAT(
      [&] { load("import \"a.heed\""); },
      refuses("b.heed:1:8: error: these files import each other: a.heed -> b.heed -> a.heed"));
}

TEST_F(Files, AreLimitedInNumberAndSize) {
  for (int i = 0; i < 70; ++i) {
    write(std::to_string(i) + ".heed", "import \"" + std::to_string(i + 1) + ".heed\"");
  }
  EXPECT_THAT([&] { load("import \"0.heed\""); },
              refuses("error: a spec is made of at most 64 files"));
  EXPECT_THAT([&] { load(std::string(2 << 20, ' ')); },
              refuses("spec.heed is larger than a spec may be (1048576 bytes)"));
  EXPECT_THAT([&] { frontend::read_source(folder_); }, refuses("it is a folder"));
}

}  // namespace
}  // namespace heed::test
