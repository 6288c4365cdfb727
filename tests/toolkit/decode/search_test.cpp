// Search, on a made-up decoder whose probabilities depend on the whole history.
#include "toolkit/decode/search.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "runtime/random.h"

namespace heed::search {
namespace {

using testing::ElementsAre;
using text::Id;
using text::Ids;
using Table = std::function<std::vector<float>(const Ids& history)>;

constexpr Id kVocabulary = 7;

Table random_table(std::uint64_t seed) {
  return [seed](const Ids& history) {
    std::uint64_t key = 0;
    for (const Id id : history) key = key * kVocabulary + id;
    runtime::Random random("table", {seed, key});
    std::vector<float> values(kVocabulary);
    for (float& value : values) value = static_cast<float>(std::exp(2 * random.normal()));
    const float total = std::reduce(values.begin(), values.end());
    for (float& value : values) value = std::log(value / total);
    return values;
  };
}

// Of the end mark and the three words, whatever came before.
Table fixed_table(float end, float a, float b, float c) {
  return [=](const Ids&) {
    return std::vector{-INFINITY,   -INFINITY,   -INFINITY,  std::log(end),
                       std::log(a), std::log(b), std::log(c)};
  };
}

struct Outcome {
  std::vector<Hypothesis> found;
  std::int64_t steps = 0;
};

Outcome search(const Table& table, const Request& request, const Options& options) {
  Outcome outcome;
  std::vector<Ids> histories(options.width());
  std::vector<float> latest;
  const Decoder decoder{
      [&](std::int64_t position, auto parents, auto previous) {
        const std::vector<Ids> before = histories;
        for (std::size_t row = 0; position > 0 && row < before.size(); ++row) {
          (histories[row] = before[parents[row]]).push_back(previous[row]);
        }
      },
      [&](std::int32_t row) { return Distribution{latest = table(histories[row])}; },
      [&](std::int64_t, std::int64_t position) { outcome.steps = position + 1; }};
  outcome.found = run(decoder, std::span(&request, 1), options)[0];
  return outcome;
}

// Every output of up to `room` more tokens, by its score, the best first.
void enumerate(const Table& table, const Ids& ids, double log_probability, int room, double penalty,
               std::map<double, Ids, std::greater<>>& all) {
  const std::vector<float> next = table(ids);
  all[(log_probability + next[text::kEnd]) / std::pow(ids.size() + 1, penalty)] = ids;
  for (const Id id : {1, 4, 5, 6}) {
    Ids longer = ids;
    longer.push_back(id);
    if (room > 0) enumerate(table, longer, log_probability + next[id], room - 1, penalty, all);
  }
}

TEST(Search, AWideBeamEqualsEnumeration) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    for (const double penalty : {0.0, 0.6, 1.0, 2.0}) {
      std::map<double, Ids, std::greater<>> all;
      enumerate(random_table(seed), {}, 0, 4, penalty, all);
      const auto found =
          search(random_table(seed), {{}, 4}, {.beam = 400, .n_best = 5, .length_penalty = penalty})
              .found;
      ASSERT_EQ(found.size(), 5);
      auto wanted = all.begin();
      for (const Hypothesis& hypothesis : found) {
        EXPECT_EQ(hypothesis.ids, wanted->second);
        EXPECT_DOUBLE_EQ(hypothesis.score, wanted++->first);
      }
    }
  }
}

TEST(Search, ABeamOfOneIsGreedy) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Ids greedy;
    while (greedy.size() < 9) {
      const std::vector<float> next = random_table(seed)(greedy);
      const Id best = std::ranges::max(Ids{1, 3, 4, 5, 6}, {}, [&](Id id) { return next[id]; });
      if (best == text::kEnd) break;
      greedy.push_back(best);
    }
    EXPECT_EQ(search(random_table(seed), {{}, 9}, {}).found[0].ids, greedy);
  }
}

TEST(Search, StopsWhenNothingLiveCanWinAndNoSooner) {
  // Ending at once is likeliest, but a long output has the best mean.
  const Table table = [](const Ids& history) {
    return (history.empty()      ? fixed_table(0.6, 0.4, 0, 0)
            : history.size() < 6 ? fixed_table(0.01, 0.99, 0, 0)
                                 : fixed_table(0.99, 0.01, 0, 0))(history);
  };
  EXPECT_EQ(search(table, {{}, 50}, {.beam = 2}).found[0].ids, Ids(6, 4));
  EXPECT_EQ(search(table, {{}, 50}, {.beam = 2, .length_penalty = 0}).steps, 1);
}

TEST(Search, KeepsToItsConstraints) {
  const Table table = fixed_table(0.01, 0.6, 0.3, 0.09);
  EXPECT_THAT(search(table, {{6, 5}, 3}, {}).found[0].ids, ElementsAre(6, 5, 4));
  EXPECT_THAT(search(table, {{}, 6}, {.no_repeat = 2}).found[0].ids, ElementsAre(4, 4, 5, 4, 6, 4));
  EXPECT_THAT(search(table, {{}, 6}, {.no_repeat = 1}).found[0].ids, ElementsAre(4, 5, 6));
  EXPECT_THAT(search(fixed_table(0.9, 0.1, 0, 0), {{}, 6}, {.min_length = 2}).found[0].ids,
              ElementsAre(4, 4));
  EXPECT_TRUE(search(fixed_table(1, 0, 0, 0), {{}, 6}, {.min_length = 2}).found.empty());
}

TEST(Search, SamplesFollowTheShapedDistribution) {
  const auto expect_shares = [](Options options, const std::vector<double>& wanted) {
    constexpr int kDraws = 5000;
    options.sample = true;
    options.min_length = kDraws;
    const Ids ids = search(fixed_table(0.1, 0.09, 0.54, 0.27), {{}, kDraws}, options).found[0].ids;
    for (const Id id : {4, 5, 6}) {
      const double share = static_cast<double>(std::ranges::count(ids, id)) / kDraws;
      EXPECT_NEAR(share, wanted[id - 4], wanted[id - 4] == 0 ? 0 : 0.025);
    }
  };
  expect_shares({}, {0.1, 0.6, 0.3});
  expect_shares({.temperature = 0.5}, {1 / 46.0, 36 / 46.0, 9 / 46.0});
  expect_shares({.top_k = 2}, {0, 2 / 3.0, 1 / 3.0});
  expect_shares({.top_p = 0.7}, {0, 2 / 3.0, 1 / 3.0});
  expect_shares({.top_p = 0.5}, {0, 1, 0});
}

TEST(Search, APrefixsOwnProbabilityChangesNothingAfterIt) {
  const auto continuations = [](float first, const Options& options) {
    const Table table = [first](const Ids& history) {
      std::vector<float> values = random_table(5)(history);
      if (history.empty()) values[4] = first;
      return values;
    };
    std::vector<Ids> found;
    for (const Hypothesis& each : search(table, {{4}, 7}, options).found) found.push_back(each.ids);
    return found;
  };
  for (const Options& options :
       {Options{}, Options{.beam = 4, .n_best = 4}, Options{.n_best = 3, .sample = true}}) {
    EXPECT_EQ(continuations(0, options).size(), options.n_best);
    for (const float first : {-9.0F, -1e30F, -INFINITY})
      EXPECT_EQ(continuations(first, options), continuations(0, options)) << first;
  }
}

TEST(Search, AnOutputIsCutOnlyIfItWouldHaveGoneOn) {
  const Request request{.max_length = 2};
  EXPECT_TRUE(search(fixed_table(0.1, 0.7, 0.1, 0.1), request, {}).found[0].cut);
  EXPECT_FALSE(search(fixed_table(0.7, 0.1, 0.1, 0.1), request, {.min_length = 2}).found[0].cut);
}

TEST(Search, PeaksDoNotChangeTheResult) {
  std::mt19937 random(1);
  std::vector<std::vector<float>> rows(40, std::vector<float>(5 * kTokensPerPeak + 9));
  std::vector<std::vector<float>> peaks;
  for (std::vector<float>& row : rows) {
    std::ranges::generate(row,
                          [&] { return -std::uniform_real_distribution<float>(1, 9)(random); });
    peaks.emplace_back();
    for (std::int64_t run = 0; run < 5; ++run)
      peaks.back().push_back(
          std::ranges::max(std::span(row).subspan(run * kTokensPerPeak, kTokensPerPeak)));
  }
  const auto best = [&](bool with_peaks) {
    std::int64_t step = 0;
    const Decoder decoder{[&](std::int64_t position, auto, auto) { step = position; },
                          [&](std::int32_t row) {
                            return Distribution{rows[4 * step + row], with_peaks
                                                                          ? peaks[4 * step + row]
                                                                          : std::span<float>()};
                          },
                          [](std::int64_t, std::int64_t) {}};
    const Request request{.max_length = 9};
    const auto results = run(decoder, std::span(&request, 1), {.beam = 4, .n_best = 4});
    std::vector<Ids> found;
    for (const Hypothesis& hypothesis : results[0]) found.push_back(hypothesis.ids);
    return found;
  };
  EXPECT_EQ(best(false).size(), 4);
  EXPECT_EQ(best(true), best(false));
}

}  // namespace
}  // namespace heed::search
