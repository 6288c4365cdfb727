#include "runtime/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "runtime/cgroup.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace heed::runtime {
namespace {

// A kernel follows the last within microseconds, so a worker first spins, then gives its core to
// whoever else wants it, and sleeps only when the caller has turned to something else.
constexpr int kWorkerSpins = 5000;
constexpr int kWorkerYields = 2000;
// A descheduled worker's tasks get stolen, but only the caller can start the next kernel. So it
// spins for longer than any one task before it yields, which on a busy machine costs a time slice.
constexpr int kCallerSpins = 30000;
// A thread with no tasks of its own waits before it steals, since stealing moves a task's data to
// another cache. The wait is about a microsecond: an estimate of a few transfers between cores.
constexpr int kHeadStartSpins = 24;

void relax(bool spin) {
  if (!spin) return std::this_thread::yield();
#if defined(__x86_64__)
  _mm_pause();
#endif
}

// Denormals take a hundred cycles on some processors, and saturated gates produce many.
class FlushDenormals {
 public:
  FlushDenormals() { write(saved_ | kFlush); }
  ~FlushDenormals() { write(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr unsigned kFlush = 0x8040;  // MXCSR.FTZ and MXCSR.DAZ
  static void write(unsigned state) { _mm_setcsr(state); }
  unsigned saved_ = _mm_getcsr();
#else
  static constexpr unsigned kFlush = 0;
  static void write(unsigned) {}
  unsigned saved_ = 0;
#endif
};

constexpr std::uint64_t kHighOne = std::uint64_t{1} << 32;

}  // namespace

int available_cores() {
  cpu_set_t cores;
  const int allowed = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return static_cast<int>(std::min<double>(allowed, std::ceil(cgroup_limits().cores)));
}

ThreadPool::ThreadPool(int threads, Lender lender)
    : shares_(std::max(threads, 1)), lender_(std::move(lender)), process_(getpid()) {
  for (int thread = 1; thread < threads && !lender_; ++thread)
    workers_.emplace_back(&ThreadPool::serve, this, thread);
}

ThreadPool::~ThreadPool() {
  dismiss();
  for (std::thread& worker : workers_) {
    // A forked child has the handles but not the threads, and must forget them untouched.
    if (getpid() != process_) new (&worker) std::thread;
    if (worker.joinable()) worker.join();
  }
}

void ThreadPool::dismiss() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
}

void ThreadPool::assemble(const std::function<void()>& job) {
  if (!lender_ || size() == 1) return job();
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> next = 1;
  std::exception_ptr thrown;
  stopping_ = false;
  lender_(size(), [&] {
    if (std::this_thread::get_id() != caller) return serve(next++);
    try {
      job();
    } catch (...) {
      thrown = std::current_exception();
    }
    dismiss();
  });
  if (thrown) std::rethrow_exception(thrown);
}

void ThreadPool::run(std::int64_t tasks, Work work, const void* context) {
  const FlushDenormals flush;
  if (tasks <= 1 || size() == 1) {
    for (std::int64_t task = 0; task < tasks; ++task) work(context, task, 0);
    return;
  }
  // These seldom change, and a write would take their line out of every worker's cache.
  if (work_ != work) work_ = work;
  if (context_ != context) context_ = context;
  const std::uint64_t goal = finished() + tasks;
  for (int thread = 0; thread < size(); ++thread) {
    const std::uint64_t begin = (tasks * thread + size() - 1) / size();
    const std::uint64_t end = (tasks * (thread + 1) + size() - 1) / size();
    shares_[thread].range.store(end * kHighOne + begin, std::memory_order_release);
  }
  const std::uint32_t round = ++round_;
  round_.notify_all();
  drain(0, round);
  for (int attempt = 0; finished() != goal;) {
    relax(attempt < kCallerSpins);
    attempt = std::min(attempt + 1, kCallerSpins);
  }
}

void ThreadPool::serve(int thread) {
  const FlushDenormals flush;
  for (std::uint32_t seen = 0; !stopping_;) {
    for (int attempt = 0; attempt < kWorkerSpins + kWorkerYields && round_ == seen; ++attempt) {
      relax(attempt < kWorkerSpins);
    }
    round_.wait(seen);
    seen = round_;
    drain(thread, seen);
  }
}

void ThreadPool::drain(int thread, std::uint32_t round) {
  if (!take(thread, thread)) {
    for (int attempt = 0; attempt < kHeadStartSpins && round_ == round; ++attempt) relax(true);
  }
  // In a new round, a thread's own share comes first again.
  for (int i = 1; i < size() && round_ == round; ++i) take(thread, (thread + i) % size());
}

bool ThreadPool::take(int thread, int owner) {
  const bool own = thread == owner;
  std::atomic<std::uint64_t>& share = shares_[owner].range;
  std::uint64_t done = 0;
  for (std::uint64_t range = share; range % kHighOne < range / kHighOne;) {
    if (!share.compare_exchange_weak(range, own ? range + 1 : range - kHighOne)) continue;
    // `run` cannot return until this task is counted, so `work_` is still this round's.
    work_(context_, static_cast<std::int64_t>(own ? range % kHighOne : range / kHighOne - 1),
          thread);
    ++done;
    range = share;
  }
  if (done == 0) return false;
  // Reports now, so that the caller need not wait while this thread looks through the other shares.
  std::atomic<std::uint64_t>& count = shares_[thread].finished;
  count.store(count.load(std::memory_order_relaxed) + done, std::memory_order_release);
  return true;
}

std::uint64_t ThreadPool::finished() const {
  std::uint64_t total = 0;
  for (const Share& share : shares_) total += share.finished.load(std::memory_order_acquire);
  return total;
}

}  // namespace heed::runtime
