// The TrainedModel, and the C API's view of it, on a model that has not been trained.
#include <gmock/gmock.h>

#include <cmath>
#include <future>
#include <latch>

#include "frontend/shipped.h"
#include "tests/api/c/handles.h"
#include "tests/support/scratch.h"
#include "toolkit/decode/trained_model.h"

namespace heed::toolkit {
namespace {

using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

const Strings kLines{"a b c", "", "c c a b", "b"};

class Translating : public test::Scratch {
 protected:
  void SetUp() override {
    Scratch::SetUp();
    folder_ = path("run");
    const text::Tokeniser words(text::Unit::Word, {"<pad>", "<unk>", "<s>", "</s>", "a", "b", "c"});
    auto run = make_run(
        {frontend::find_spec("luong_dot"), {.overrides = {{"Embed", "8"}, {"Hidden", "8"}}}},
        {{"Source", words}, {"Target", words}}, 10);
    run.target_lengths = {6, 1};
    const runtime::Tensors weights = driver::initial_values(run.interface().parameters, 1);
    save_run(folder_, run, &weights);
  }

  TrainedModel load(bool profile = false) const {
    return {Strings{folder_}, {.threads = 2}, profile};
  }

  std::string folder_;
};

std::vector<double> scores(const Translation& translation) {
  std::vector<double> all;
  all.reserve(translation.answers.size());
  for (const Answer& answer : translation.answers) all.push_back(answer.predictions[0].score);
  return all;
}

TEST_F(Translating, APollMayThrowAtAnyStep) {
  TrainedModel model = load();
  TranslateOptions options{.predict = {.search = {.beam = 2, .min_length = 3}, .batch = 2}};
  int polls = 0;
  options.poll = [&] { ++polls; };
  const std::vector<double> expected = scores(model.translate(kLines, options));
  ASSERT_GE(polls, 2 * (1 + 4));  // Two batches, each of four steps or more.
  for (int fatal = 0; fatal < polls; ++fatal) {
    options.poll = [left = fatal]() mutable {
      if (left-- == 0) throw std::domain_error("stop");
    };
    EXPECT_THROW(model.translate(kLines, options), std::domain_error);
    options.poll = {};
    EXPECT_EQ(scores(model.translate(kLines, options)), expected);
  }
}

// It would hang if calls took turns.
TEST_F(Translating, CallsOverlapFromTheFirst) {
  TrainedModel model = load();
  std::latch all_inside(3);
  const auto call = [&](int beam) {
    const Poll meet = [&, met = false]() mutable {
      if (!std::exchange(met, true)) all_inside.arrive_and_wait();
    };
    if (beam == 0)
      return std::vector{model.score({{text::parse_record("a\tb", 2)}}, {}, meet)[0].score.loss};
    return scores(model.translate(kLines, {.predict = {{.beam = beam}}, .poll = meet}));
  };
  auto wide = std::async(std::launch::async, call, 4);
  auto scored = std::async(std::launch::async, call, 0);
  const std::vector<double> greedy = call(1);
  EXPECT_EQ(greedy, scores(model.translate(kLines)));
  EXPECT_EQ(wide.get(), scores(model.translate(kLines, {.predict = {{.beam = 4}}})));
  EXPECT_GT(scored.get()[0], 0);
}

TEST_F(Translating, OnlyWatchingCompilesAgain) {
  TrainedModel model = load(true);
  model.translate(kLines);
  const std::size_t kernels = model.profile().size();
  model.translate(kLines, {.predict = {{.beam = 5}}, .prefix = "a"});
  model.translate(kLines, {.predict = {{.sample = true}}});
  EXPECT_EQ(model.profile().size(), kernels);
  EXPECT_FALSE(
      model.translate(kLines, {.watch_all = true}).answers[0].predictions[0].watched.empty());
  EXPECT_GT(model.profile().size(), kernels);
}

TEST_F(Translating, SamplesAndPrefixesGoByLine) {
  TrainedModel model = load();
  TranslateOptions options{.predict = {{.sample = true}}, .prefixes = {"a", "", "b", "c"}};
  const Translation whole = model.translate(kLines, options);
  EXPECT_EQ(whole.answers[3].predictions[0].tokens[0], "c");
  EXPECT_THROW(model.translate({}, options), UserError);
  options.prefixes = {"c"};
  options.first_line = 4;
  EXPECT_EQ(scores(model.translate(Strings{kLines[3]}, options))[0], scores(whole)[3]);
}

TEST_F(Translating, TheCApiNamesMistakesAndGoesOn) {
  Handle<heed_model, heed_model_free> model;
  Handle<heed_answers, heed_answers_free> answers;
  EXPECT_THAT(failure(heed_load(nullptr, nullptr, model.out())), HasSubstr("`folder` is NULL"));
  EXPECT_THAT(failure(heed_load("nowhere", nullptr, model.out())), HasSubstr("has no run.json"));
  EXPECT_THAT(failure(heed_load(folder_.c_str(), Options{"cpu=abacus"}, model.out())),
              HasSubstr("`abacus`"));
  const char* lines[]{"a \xff", nullptr};
  const auto refusal = [&](std::size_t count, const Options& options = {}) {
    return failure(heed_translate(model, lines, count, options, answers.out()));
  };
  EXPECT_THAT(refusal(1), HasSubstr("`model` is NULL"));
  ASSERT_EQ(failure(heed_load(folder_.c_str(), nullptr, model.out())), "");
  EXPECT_THAT(refusal(2), HasSubstr("`lines[1]` is NULL"));
  EXPECT_THAT(refusal(1, {"bean=5"}), HasSubstr("unknown key `bean`"));
  EXPECT_THAT(refusal(1, {"beam=0"}), HasSubstr("--beam takes a whole number"));
  EXPECT_THAT(refusal(1, {"prefix"}), HasSubstr("needs a value"));
  EXPECT_THAT(refusal(1, {"beam=2", "sample"}), HasSubstr("excludes"));
  EXPECT_EQ(heed_answers_lines(answers), 0);
  EXPECT_EQ(refusal(0), "");

  ASSERT_EQ(refusal(1, {"n_best=2"}), "");
  EXPECT_EQ(heed_answers_ranks(answers, 0), 2);
  EXPECT_THAT(heed_answers_warning(answers, 0), HasSubstr("not valid UTF-8"));
  EXPECT_EQ(heed_answers_text(answers, 0, 2), nullptr);
  EXPECT_EQ(heed_answers_warning(answers, 1), nullptr);
  EXPECT_TRUE(std::isnan(heed_answers_score(answers, 1, 0)));
}

}  // namespace
}  // namespace heed::toolkit
