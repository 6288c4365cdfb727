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

  // `threads` counts the caller, which works too. With a lender, such as PyTorch's OpenMP pool,
  // this starts no threads: the lender's threads spin while they wait, and a second set would
  // compete with them for the cores.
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
  // The bytes between data that different threads write, to avoid false sharing. Processors fetch
  // cache lines in pairs.
  static constexpr int kApart = 128;

  // One thread's tasks: `range` holds the first in its low 32 bits, and the end in its high ones.
  // The owner takes from the front, so that it meets the same data step after step; others steal
  // from the back, so that a descheduled thread holds nobody up.
  struct Share {
    alignas(kApart) std::atomic<std::uint64_t> range{0};
    // How many tasks this thread has ever run. Threads would contend for a single counter.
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
