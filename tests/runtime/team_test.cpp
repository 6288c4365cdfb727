// A team whose threads are another's.
#include "runtime/core/team.h"

#include <gmock/gmock.h>

#include <stdexcept>

namespace heed::runtime {
namespace {

Team::Lender lender(int withheld) {
  return [=](int threads, const std::function<void()>& body) {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads - withheld; ++thread) others.emplace_back(body);
    body();
  };
}

std::vector<int> visits(Team& team, int rounds) {
  std::vector<int> counts(100);
  int* const first = counts.data();
  const auto visit = [](const void* context, std::int64_t task, int) {
    ++(*static_cast<int* const*>(context))[task];
  };
  team.assemble([&] {
    for (int round = 0; round < rounds; ++round)
      team.run(std::ssize(counts), visit, static_cast<const void*>(&first));
  });
  return counts;
}

TEST(BorrowedThreads, RunEachTaskOnceHoweverFewAreLent) {
  for (const int withheld : {0, 1, 2}) {
    Team team(3, lender(withheld));
    for (const int rounds : {50, 0, 7}) EXPECT_THAT(visits(team, rounds), testing::Each(rounds));
  }
}

TEST(BorrowedThreads, AreReturnedWhenTheJobThrows) {
  Team team(3, lender(0));
  EXPECT_THROW(team.assemble([] { throw std::runtime_error("stop"); }), std::runtime_error);
  EXPECT_THAT(visits(team, 2), testing::Each(2));
}

}  // namespace
}  // namespace heed::runtime
