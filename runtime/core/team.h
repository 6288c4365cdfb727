// A persistent team of threads that share out the tasks of one kernel at a time.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace heed::runtime {

// The number of cores that this process may use.
int available_cores();

class Team {
 public:
  using Work = void (*)(const void* context, std::int64_t task, int thread);

  // `threads` counts the caller, which works too.
  explicit Team(int threads);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return static_cast<int>(shares_.size()); }

  // Returns when `work` has run once for each task in [0, tasks). One caller at a time.
  void run(std::int64_t tasks, Work work, const void* context);

 private:
  // The tasks [low word, high word). Its owner takes from the front, so that it meets the same data
  // step after step; others take from the back, so that a descheduled thread holds nobody up.
  struct alignas(64) Share {
    std::atomic<std::uint64_t> range{0};
  };

  void serve(int thread);
  void drain(int thread);

  std::vector<Share> shares_;
  Work work_ = nullptr;
  const void* context_ = nullptr;
  alignas(64) std::atomic<std::int64_t> unfinished_{0};
  alignas(64) std::atomic<std::uint32_t> round_{0};
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> workers_;
};

}  // namespace heed::runtime
