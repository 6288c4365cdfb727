// Which model is best, when patience runs out, and what is held out.
#include "toolkit/train/judge.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "toolkit/train/hold_out.h"

namespace heed::toolkit {
namespace {

TEST(Judge, AFlukeLosesToALowerLossButARealScoreDoesNot) {
  const Judge judge(50, 16);
  EXPECT_TRUE(judge.is_best({1.0, 0}, {.best_step = 1, .best_loss = 2, .best_metric = 2}));
  EXPECT_FALSE(judge.is_best({3.0, 4}, {.best_step = 1, .best_loss = 2, .best_metric = 0}));
  EXPECT_FALSE(judge.is_best({1.0, 58}, {.best_step = 1, .best_loss = 2, .best_metric = 60}));
  EXPECT_TRUE(judge.is_best({3.0, 62}, {.best_step = 1, .best_loss = 2, .best_metric = 60}));
  EXPECT_FALSE(judge.is_best({std::nan(""), 0}, {.best_step = 1, .best_loss = 2}));
}

TEST(Judge, EitherTheLossOrTheMetricIsProgress) {
  const Judge judge(50, 16);
  Progress progress;
  std::vector<std::int64_t> stalls;
  for (const Validation each :
       {Validation{3, 2}, {2, 0}, {2.5, 1}, {2.5, 30}, {2.1, 29}, {2, 30}}) {
    judge.count(each, progress);
    stalls.push_back(progress.stalls);
  }
  EXPECT_EQ(stalls, (std::vector<std::int64_t>{0, 0, 1, 0, 1, 2}));
}

TEST(Judge, AModelFarWorseThanGuessingIsRuinedUnlessABetterOneIsKept) {
  const Judge judge(50, 16);
  EXPECT_TRUE(judge.is_ruined(9, {.first_loss = 2.7, .best_step = 1, .best_loss = 6.8}));
  EXPECT_FALSE(judge.is_ruined(9, {.first_loss = 2.7, .best_step = 1, .best_loss = 1}));
  EXPECT_FALSE(judge.is_ruined(3, {.first_loss = 0.1}));
  EXPECT_FALSE(judge.is_ruined(9, {.first_loss = 40}));
}

TEST(HoldOut, TakesWholeGroups) {
  std::vector<std::uint64_t> keys(3000);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = i * 7 % 300;
  const std::vector<bool> held = hold_out(keys, {}, 1);
  EXPECT_EQ(std::count(held.begin(), held.end(), true), 150);
  std::map<std::uint64_t, bool> sides;
  for (std::size_t i = 0; i < keys.size(); ++i)
    EXPECT_EQ(sides.emplace(keys[i], held[i]).first->second, held[i]);
  EXPECT_THROW(hold_out({5, 6, 7}, 3, 1), UserError);
}

TEST(HoldOut, ACommonSourceStaysInTraining) {
  std::vector<std::uint64_t> keys(1000);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = i % 5 < 3 ? 0 : i;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    const std::vector<bool> held = hold_out(keys, {}, seed);
    EXPECT_EQ(std::count(held.begin(), held.end(), true), 50);
  }
}

}  // namespace
}  // namespace heed::toolkit
