// A pool whose threads are another's.
#include "runtime/thread_pool.h"

#include <gmock/gmock.h>

#include <stdexcept>

namespace heed::runtime {
namespace {

ThreadPool::Lender lender(int withheld) {
  return [=](int threads, const std::function<void()>& body) {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < threads - withheld; ++thread) others.emplace_back(body);
    body();
  };
}

std::vector<int> visits(ThreadPool& pool, int rounds) {
  std::vector<int> counts(100);
  int* const first = counts.data();
  const auto visit = [](const void* context, std::int64_t task, int) {
    ++(*static_cast<int* const*>(context))[task];
  };
  pool.assemble([&] {
    for (int round = 0; round < rounds; ++round)
      pool.run(std::ssize(counts), visit, static_cast<const void*>(&first));
  });
  return counts;
}

TEST(BorrowedThreads, RunEachTaskOnceHoweverFewAreLent) {
  for (const int withheld : {0, 1, 2}) {
    ThreadPool pool(3, lender(withheld));
    for (const int rounds : {50, 0, 7}) EXPECT_THAT(visits(pool, rounds), testing::Each(rounds));
  }
}

TEST(BorrowedThreads, AreReturnedWhenTheJobThrows) {
  ThreadPool pool(3, lender(0));
  EXPECT_THROW(pool.assemble([] { throw std::runtime_error("stop"); }), std::runtime_error);
  EXPECT_THAT(visits(pool, 2), testing::Each(2));
}

}  // namespace
}  // namespace heed::runtime
