// A persistent pool of threads that share out the tasks of one kernel at a time.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace heed::runtime {

// The cores that this process may run on, or as many as its control group gives it time for.
int available_cores();

class ThreadPool {
 public:
  using Work = void (*)(const void* context, std::int64_t task, int thread);
  // Calls `body` on up to `threads` threads at once, its own caller's among them, and waits for
  // all.
  using Lender = std::function<void(int threads, const std::function<void()>& body)>;

  // `threads` counts the caller, which works too. With a lender the pool starts no threads: a
  // host's pool spins while it waits, so a second pool beside it would fight it for the cores.
  explicit ThreadPool(int threads, Lender lender = {});
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(shares_.size()); }

  // Returns when `work` has run once for each task in [0, tasks). One caller at a time.
  void run(std::int64_t tasks, Work work, const void* context);
  // Calls `job`, during which the lender's threads, if there is one, serve each `run`.
  void assemble(const std::function<void()>& job);

 private:
  // Between what different threads write. Processors fetch cache lines in pairs.
  static constexpr int kApart = 128;

  // The tasks [low word, high word). Its owner takes from the front, so that it meets the same data
  // step after step; others take from the back, so that a descheduled thread holds nobody up.
  struct Share {
    alignas(kApart) std::atomic<std::uint64_t> range{0};
    // All the tasks that the owner has ever run. On one counter, the threads would queue to report.
    alignas(kApart) std::atomic<std::uint64_t> finished{0};
  };

  void dismiss();
  void serve(int thread);
  void drain(int thread, std::uint32_t round);
  // Runs what is left of the owner's share, and says whether there was any.
  bool take(int thread, int owner);
  std::uint64_t finished() const;

  std::vector<Share> shares_;
  Lender lender_;
  Work work_ = nullptr;
  const void* context_ = nullptr;
  alignas(kApart) std::atomic<std::uint32_t> round_{0};
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> workers_;
  int process_;  // That started them.
};

}  // namespace heed::runtime
